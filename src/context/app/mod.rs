//! Authenticates as a GitHub App: its private key, its installation on the repository, and installation tokens.

mod error;
mod installation;
mod token_cache;

pub use error::AppError;
pub use installation::App;
pub use token_cache::TokenCache;
