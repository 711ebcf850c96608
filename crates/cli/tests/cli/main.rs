//! The `mocona` command, the files that it reads and the statistics that it finds.

mod collector;
mod data;
mod limits;
mod output;
mod schema;
mod scripts;
mod stats_file;
mod workloads;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Folder {
        self.write(name, content);
        self
    }

    /// A folder with two related tables in `schema.sql`.
    fn with_schema() -> Folder {
        Folder::new().with(
            "schema.sql",
            "CREATE TABLE title (id int PRIMARY KEY, kind_id int, year int, day date, name text);
             CREATE TABLE kind (id int PRIMARY KEY, label text);",
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// `args` are separated by spaces.
    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mocona"));
        command.current_dir(self.0.path()).args(args.split_whitespace());
        command
    }

    fn output(&self, args: &str) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a command prints, if it succeeds without a warning.
    #[track_caller]
    fn ok(&self, args: &str) -> String {
        let output = self.output(args);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.status.success(), "{}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }

    /// The one line with which a command fails.
    #[track_caller]
    fn error(&self, args: &str) -> String {
        let output = self.output(args);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
        message.trim_end().strip_prefix("error: ").unwrap().to_owned()
    }

    /// The lines of `--format json`.
    #[track_caller]
    fn json(&self, args: &str) -> Vec<Value> {
        let text = self.ok(&format!("{args} --format json"));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The rows of the last query in `sql`, over the tables in `data`, as JSON.
    #[track_caller]
    fn rows(&self, sql: &str) -> String {
        self.write("q.sql", sql);
        self.json("run --data data q.sql").pop().unwrap()["rows"].to_string()
    }
}
