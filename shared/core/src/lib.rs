//! Every decision the ledger makes. No I/O, clock or randomness: time and tokens are arguments.

pub mod candidates;
pub mod change;
pub mod demand;
mod fields;
pub mod health;
pub mod ids;
pub mod invalid;
pub mod item;
pub mod job_flow;
pub mod look;
pub mod measurement;
pub mod notice;
pub mod overview;
pub mod placement;
pub mod refusal;
pub mod request;
pub mod settings;
pub mod shape;
pub mod snapshot;
pub mod subnet;
pub mod tag;
pub mod time;
pub mod update;
pub mod waiting;

pub use ids::{BookingKey, ClusterId, JobId, SubnetId, Token};
pub use invalid::Invalid;
pub use time::Timestamp;
