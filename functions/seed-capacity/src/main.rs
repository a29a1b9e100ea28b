//! The `seed-capacity` function, which runs every minute.

use std::process::ExitCode;

use ledger::aws::Deadline;
use ledger::lambda::{self, Function};
use ledger_core::Invalid;
use ledger_core::job_flow::read::subnet_list;

mod ec2;

use ec2::Ec2Client;

const SUBNETS: &str = "LEDGER_SUBNETS";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    lambda::run(async {
        let subnets = subnet_list(&lambda::required(SUBNETS)?.into(), SUBNETS)?;
        if subnets.is_empty() {
            return Err(Invalid::new(SUBNETS, "must name a subnet").into());
        }
        let function = Function::start().await?;
        let ec2 = Ec2Client::new(&function.config);
        function
            .serve(async |call| {
                call.ledger.seed_capacity(&ec2.until(Deadline::for_reads(call.time)), &subnets).await
            })
            .await
    })
    .await
}
