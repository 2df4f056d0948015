//! Model adapters that speak HTTP.
