//! Every decision the ledger makes. No I/O, clock or randomness: time and tokens are arguments.

pub mod ids;
pub mod invalid;
pub mod shape;
pub mod tag;
pub mod time;
pub mod update;

pub use ids::{BookingKey, ClusterId, JobId, SubnetId, Token};
pub use invalid::Invalid;
pub use time::Timestamp;
