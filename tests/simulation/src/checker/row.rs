//! What the checker reads of a raw item. It uses none of the ledger's types or names.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub format: i64,
    pub capacity: i64,
    pub used: i64,
    pub external: i64,
    pub jobs: BTreeMap<String, i64>,
    /// By the key of each hold.
    pub expiries: BTreeMap<String, i64>,
    pub measured_at: i64,
    pub cooling_until: i64,
    /// Dropped or drained.
    pub shut: bool,
}

impl Row {
    pub fn read(item: &Value) -> Self {
        let number = |name: &str| item[name].as_i64().unwrap_or(0);
        let numbers = |map: &str, of: fn(&Value) -> &Value| {
            let entries = item[map].as_object().into_iter().flatten();
            entries.filter_map(|(key, value)| Some((key.clone(), of(value).as_i64()?))).collect()
        };
        Self {
            format: number("FormatVersion"),
            capacity: number("TotalCapacity"),
            used: number("UsedIPs"),
            external: number("ExternalIPs"),
            jobs: numbers("ActiveJobs", |ips| ips),
            expiries: numbers("Bookings", |booking| &booking["Hold"]["Expires"]),
            measured_at: number("MeasuredAt"),
            cooling_until: number("CoolingUntil"),
            shut: item["Dropped"] == true || item["Drained"] == true,
        }
    }

    pub fn booked(&self, key: &str) -> i64 {
        self.jobs.get(key).copied().unwrap_or(0)
    }

    /// The counts, and the bookings that differ from those of `old`.
    pub fn since(&self, old: &Self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "{} used + {} external of {}", self.used, self.external, self.capacity)?;
            let mut gone = old.jobs.keys().filter(|key| !self.jobs.contains_key(*key));
            gone.try_for_each(|key| write!(f, ", {key} gone"))?;
            let mut changed = self.jobs.iter().filter(|(key, ips)| old.booked(key) != **ips);
            changed.try_for_each(|(key, ips)| write!(f, ", {key}={ips}"))
        })
    }

    pub fn holds(&self) -> impl Iterator<Item = (&String, &i64)> {
        self.jobs.iter().filter(|(key, _)| key.starts_with("h-"))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.since(&Self::default()).fmt(f)
    }
}
