//! The ports, on AWS.

use std::time::{Duration, SystemTime};

pub use aws_config::SdkConfig;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use ledger_core::{Timestamp, Token};
use tokio::time::Instant;

use crate::ports::{AwsError, Failure, Host};
use crate::record::Record;
use crate::{Ledger, Settings};

mod dynamodb;
mod emr;
mod expression;

pub use dynamodb::DynamoStore;
pub use emr::EmrClient;

/// Clients, made once and lent to each call.
#[derive(Clone, Debug)]
pub struct Aws {
    store: DynamoStore,
    emr: EmrClient,
}

impl Aws {
    pub fn new(config: &SdkConfig, table: &str) -> Self {
        Self { store: DynamoStore::new(config, table), emr: EmrClient::new(config) }
    }

    /// A ledger whose calls all end within `time`.
    pub fn ledger<R>(&self, settings: Settings, time: Duration, on_record: R) -> AwsLedger<R> {
        Ledger {
            store: self.store.clone().until(Deadline::after(time)),
            emr: self.emr.clone().until(Deadline::for_reads(time)),
            host: SystemHost(on_record),
            settings,
        }
    }
}

pub type AwsLedger<R> = Ledger<DynamoStore, EmrClient, SystemHost<R>>;

/// The real clock and real randomness. Records go to the function that it holds.
#[derive(Clone, Debug)]
pub struct SystemHost<R>(R);

impl<R: Fn(Record<'_>)> Host for SystemHost<R> {
    fn now(&self) -> Timestamp {
        now()
    }

    fn token(&self) -> Token {
        // The standard library keys its hasher from the operating system. `fastrand` alone seeds itself
        // from the clock, which two functions that start together could share.
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), fastrand::u64(..)).into()
    }

    fn record(&self, record: Record<'_>) {
        (self.0)(record);
    }
}

pub fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs().cast_signed()))
}

/// When to give up on a call. By default, never.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(Instant::now().checked_add(time))
    }

    /// EMR and EC2 get two thirds of the time, so that what was learnt can still be written.
    pub fn for_reads(time: Duration) -> Self {
        Self::after(time / 3 * 2)
    }

    pub async fn call<T, E, R>(
        self,
        operation: &'static str,
        call: impl Future<Output = Result<T, SdkError<E, R>>>,
    ) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        R: std::fmt::Debug,
    {
        let out_of_time =
            AwsError { operation, failure: Failure::NoAnswer, detail: "time ran out".to_owned() };
        let result = match self.0 {
            None => call.await,
            Some(deadline) if deadline <= Instant::now() => return Err(out_of_time),
            Some(deadline) => tokio::time::timeout_at(deadline, call).await.or(Err(out_of_time))?,
        };
        result.map_err(|error| classify(operation, &error))
    }
}

fn classify<E, R>(operation: &'static str, error: &SdkError<E, R>) -> AwsError
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    R: std::fmt::Debug,
{
    let Some(code) = error.code() else {
        let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
        let detail = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
        let failure = if error.as_service_error().is_some() { Failure::Other } else { Failure::NoAnswer };
        return AwsError { operation, failure, detail };
    };
    let failure = match code {
        "ThrottlingException"
        | "Throttling"
        | "RequestLimitExceeded"
        | "ProvisionedThroughputExceededException" => Failure::Throttled,
        "AccessDeniedException" | "AccessDenied" | "UnauthorizedOperation" => Failure::Denied,
        _ => Failure::Other,
    };
    AwsError { operation, failure, detail: format!("{code} ({})", error.message().unwrap_or("no message")) }
}
