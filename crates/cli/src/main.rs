//! The `mocona` command.

mod analyze;
mod demo;
mod draw;
mod messages;
mod plan;
mod results;
mod run;
mod session;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// DataFusion recurses over plans and expressions. This holds the largest that the limits on SQL
/// let through, and only the part in use takes memory.
const STACK_BYTES: usize = 64 << 20;

/// Plans and runs SQL with the mocona query optimizer.
#[derive(Parser)]
#[command(name = "mocona", version)]
enum Command {
    /// Show one badly ordered query with and without mocona, on generated TPC-H data
    Demo(demo::Args),
    /// Print the cheapest plan of each query, without running it
    Plan(plan::Args),
    /// Run SQL scripts on DataFusion
    Run(run::Args),
    /// Read every row of a folder's tables, and print their statistics as stats.json
    Analyze(analyze::Args),
}

impl Command {
    fn execute(self) -> Result<()> {
        let threads = if let Command::Run(args) = &self { args.threads } else { session::cores() };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            // Each read of a file takes one, and a fresh thread's memory costs more than the read.
            .max_blocking_threads(threads + 2)
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let out = &mut BufWriter::new(io::stdout().lock());
        let result = runtime.block_on(async {
            match self {
                Command::Demo(args) => demo::execute(args, out).await,
                Command::Plan(args) => plan::execute(args, out).await,
                Command::Run(args) => run::execute(args, out).await,
                Command::Analyze(args) => analyze::execute(args, out).await,
            }
        });
        // Work that nobody waits for any more should not hold up the exit.
        runtime.shutdown_background();
        result.and(out.flush().map_err(Into::into))
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    messages::show_warnings();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| command.execute());
    let result = thread
        .map_err(Into::into)
        .and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            messages::print("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// The reader has all that it wants, as after `| head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
