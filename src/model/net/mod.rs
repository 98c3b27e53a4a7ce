//! The way to a server and back: proxies, TLS, HTTP and event streams. It knows no wire format.

pub mod http;
mod proxy;
pub mod route;
pub mod sse;
mod stall;
mod tls;
