//! Agent handles and their open logs.
