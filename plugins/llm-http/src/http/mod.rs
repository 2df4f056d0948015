//! Clients, proxies, and one streamed request.

mod clients;
mod exchange;
mod proxy;

pub use clients::Clients;
pub use exchange::exchange;
pub use proxy::proxy_for;
