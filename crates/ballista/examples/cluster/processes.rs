//! A scheduler and two executors, each in a process of its own that listens on loopback only.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballista::prelude::SessionContextExt;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use mocona_datafusion::Mocona;
use tempfile::TempDir;
use tokio::runtime::Builder;

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
const EXECUTORS: usize = 2;
/// The variable that tells a process its part: a role, then ports and a folder.
const ROLE: &str = "MOCONA_ROLE";

/// Who plans the queries.
#[derive(Clone, Copy, PartialEq)]
pub enum Optimizer {
    Mocona,
    Stock,
}

/// The processes end with this value, or with the process that has it.
pub struct Cluster {
    optimizer: Optimizer,
    port: u16,
    processes: Vec<Child>,
    work: TempDir,
}

impl Cluster {
    /// Starts this program three more times, with `arguments` that lead it to [`serve_if_asked`].
    pub async fn start(optimizer: Optimizer, arguments: &[&str]) -> Result<Cluster> {
        let free = (0..=2 * EXECUTORS).map(|_| TcpListener::bind((HOST, 0)));
        let free = free.collect::<Result<Vec<_>, _>>()?.into_iter();
        let ports = free.map(|it| Ok(it.local_addr()?.port())).collect::<Result<Vec<_>>>()?;
        let (port, work) = (ports[0], TempDir::new()?);
        let mut cluster = Cluster { optimizer, port, processes: Vec::new(), work };

        let scheduler = if optimizer == Optimizer::Mocona { "scheduler" } else { "stock" };
        cluster.spawn(format!("{scheduler} {port}"), port, arguments).await?;
        for &[data, tasks] in ports[1..].as_chunks().0 {
            let folder = cluster.work.path().join(data.to_string());
            let role = format!("executor {port} {data} {tasks} {}", folder.display());
            cluster.spawn(role, tasks, arguments).await?;
        }
        Ok(cluster)
    }

    async fn spawn(&mut self, role: String, port: u16, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).env(ROLE, &role).stdin(Stdio::piped()).stdout(Stdio::null());
        let (process, start) = (self.processes.push_mut(command.spawn()?), Instant::now());
        while TcpStream::connect((HOST, port)).is_err() {
            let is_starting = process.try_wait()?.is_none() && start.elapsed().as_secs() < 60;
            ensure!(is_starting, "\"{role}\" did not start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// A session whose queries run on the cluster.
    pub async fn client(&self, mut builder: SessionStateBuilder) -> Result<SessionContext> {
        if self.optimizer == Optimizer::Mocona {
            builder = mocona_ballista::client(builder);
        }
        let url = format!("df://{HOST}:{}", self.port);
        Ok(SessionContext::remote_with_state(&url, builder.build()).await?)
    }

    /// The bytes that the executors have written to disk so far, if the system tells, as Linux does.
    /// They write nothing but the results of stages, which are gone as soon as a query ends.
    pub fn shuffled_bytes(&self) -> Option<u64> {
        let written = |executor: &Child| {
            let counts = std::fs::read_to_string(format!("/proc/{}/io", executor.id())).ok()?;
            counts.lines().find_map(|line| line.strip_prefix("write_bytes: "))?.parse::<u64>().ok()
        };
        self.processes[1..].iter().map(written).sum()
    }

    /// Ends the processes. It is an error if mocona failed on some query.
    pub fn stop(mut self) -> Result<()> {
        let status = self.processes[0].wait()?;
        ensure!(status.success(), "a query ran in its written order because mocona failed");
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes a process's input first, which ends it.
        self.processes.iter_mut().for_each(|process| drop(process.wait()));
    }
}

/// In a process that [`Cluster::start`] made, plays its part and never returns. A scheduler that
/// is not stock gets `mocona`.
pub fn serve_if_asked(mocona: Mocona) {
    let Ok(role) = std::env::var(ROLE) else { return };
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("mocona=warn"));
    // Ballista decodes and rewrites plans recursively, which takes deep stacks in a debug build.
    let runtime = Builder::new_multi_thread().enable_all().thread_stack_size(64 << 20).build();
    let served = std::thread::spawn(move || runtime?.block_on(serve(&role, mocona))).join();
    eprintln!("a process of the cluster ended early: {served:?}");
    std::process::exit(1)
}

async fn serve(role: &str, mocona: Mocona) -> Result<()> {
    let words: Vec<_> = role.splitn(5, ' ').collect();
    let port = |at: usize| words.get(at).context("a port is missing")?.parse::<u16>().context(ROLE);
    let watched = mocona.clone();
    std::thread::spawn(move || {
        drop(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
        std::process::exit((watched.failures() > 0).into());
    });

    if let ["executor", .., folder] = words[..] {
        std::fs::create_dir_all(folder)?;
        let cores = std::thread::available_parallelism()?.get();
        let config = ExecutorProcessConfig {
            bind_host: HOST.to_string(),
            external_host: Some(HOST.to_string()),
            port: port(2)?,
            grpc_port: port(3)?,
            scheduler_host: HOST.to_string(),
            scheduler_port: port(1)?,
            vcores: cores.div_ceil(EXECUTORS),
            work_dir: Some(folder.into()),
            ..ExecutorProcessConfig::default()
        };
        start_executor_process(Arc::new(config)).await?;
    } else {
        let mut config = SchedulerConfig {
            bind_host: HOST.to_string(),
            external_host: HOST.to_string(),
            bind_port: port(1)?,
            ..SchedulerConfig::default()
        };
        if words[0] == "scheduler" {
            config = mocona_ballista::scheduler_with(config, mocona);
        }
        let cluster = BallistaCluster::new_from_config(&config).await?;
        start_server(cluster, (HOST, config.bind_port).into(), Arc::new(config)).await?;
    }
    Ok(())
}
