//! Model routes, retries and the replay adapter.
