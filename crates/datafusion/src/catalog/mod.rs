//! The files that the `mocona` command reads: `schema.sql`, `stats.json`, folders of Parquet and
//! CSV, and SQL scripts.

mod balance;
mod cells;
mod csv;
mod declared;
mod error;
mod folder;
mod limits;
mod schema;
mod script;
pub(crate) mod stats_file;
mod types;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::common::{DataFusionError, TableReference};
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement as HostStatement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::Token;

pub(crate) use self::declared::Declared;
pub use self::error::Error;
use self::error::{InFile, Result, near_miss};
pub use self::script::Statement;
pub use self::stats_file::StatsFile;

/// A DataFusion session whose tables come from a schema file or a folder of data.
pub struct Catalog {
    context: SessionContext,
    /// Data that no statement has named yet.
    unopened: BTreeMap<String, PathBuf>,
    /// Tables and views that cannot be used, and why. It matters only to a statement that tries.
    broken: BTreeMap<String, Error>,
    /// The names of data files and their columns as they were spelled, before case was folded.
    folded: HashSet<String>,
    /// The names that their files spell in two ways, and so are never folded.
    unfolded: HashSet<String>,
    /// The tables whose rows have been copied from their files into memory.
    copied: BTreeMap<String, (PathBuf, folder::Stamp)>,
    stats: StatsFile,
}

impl Catalog {
    /// A session without tables.
    pub fn new(builder: SessionStateBuilder) -> Self {
        let state = builder.with_type_planner(Arc::new(types::MoreTypes)).build();
        Catalog {
            context: SessionContext::new_with_state(state),
            unopened: BTreeMap::new(),
            broken: BTreeMap::new(),
            folded: HashSet::new(),
            unfolded: HashSet::new(),
            copied: BTreeMap::new(),
            stats: StatsFile::default(),
        }
    }

    /// The session.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Adds the tables, keys and views that a file declares. The tables have no rows.
    pub async fn add_schema(&mut self, file: &Path) -> Result<()> {
        let statements = Statement::read_all(file)?;
        let schema = schema::Schema::parse(&statements)?;
        if schema.tables.is_empty() {
            return Err(Error::new(file, "there is no CREATE TABLE in the file"));
        }
        let state = self.context.state();
        for (name, table) in schema.tables {
            self.declare(&name, Arc::new(table.build(name.clone(), &state).await?))
                .in_file(file)?;
        }
        for schema::View { name, statement, query } in schema.views {
            let plan = match query {
                Ok(query) => {
                    let query = HostStatement::Statement(Box::new(ast::Statement::Query(query)));
                    state.statement_to_plan(query).await.map_err(|error| statement.explain(&error))
                }
                Err(error) => Err(statement.syntax_error(&error)),
            };
            match plan {
                Ok(plan) => {
                    self.declare(&name, Arc::new(ViewTable::new(plan, None))).in_file(file)?
                }
                Err(error) => _ = self.broken.insert(name.table().to_owned(), error),
            }
        }
        Ok(())
    }

    /// Registers a table in its schema. Its name alone finds it too, unless `public` has that name.
    fn declare(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
    ) -> Result<(), DataFusionError> {
        let state = self.context.state();
        if let (Some(schema), Err(_)) = (name.schema(), state.schema_for_ref(name.clone())) {
            let catalog = self.context.catalog(&state.config_options().catalog.default_catalog);
            catalog
                .map(|c| c.register_schema(schema, Arc::new(MemorySchemaProvider::new())))
                .transpose()?;
        }
        self.context.deregister_table(name.clone())?;
        self.context.register_table(name.clone(), table.clone())?;
        let bare = TableReference::bare(name.table());
        if !self.context.table_exist(bare.clone())? {
            self.context.register_table(bare, table)?;
        }
        Ok(())
    }

    /// Adds a table for each Parquet or CSV file, or folder of them, in `folder`, and returns their
    /// names. A table is opened when a statement first names it.
    pub fn add_data(&mut self, folder: &Path) -> Result<Vec<String>> {
        let tables = folder::list(folder)?;
        let names = tables.keys().cloned().collect();
        self.unopened.extend(tables);
        Ok(names)
    }

    /// Checks that `stats` speaks only of tables that exist or that `script` may create, and of
    /// their columns.
    pub async fn check(&mut self, stats: &StatsFile, script: &[Statement]) -> Result<()> {
        let tables = self.tables();
        let mut known: Vec<String> =
            self.unopened.keys().chain(self.broken.keys()).cloned().collect();
        known.extend(tables.iter().flat_map(|name| [name.table().to_owned(), name.to_string()]));
        let creates =
            |s: &&Statement| s.words().take(1).any(|w| w.value.eq_ignore_ascii_case("create"));
        known.extend(
            script.iter().filter(creates).flat_map(Statement::words).map(|w| w.value.clone()),
        );
        stats.check_tables(&known)?;
        for name in tables {
            if let Ok(table) = self.context.table_provider(name.clone()).await {
                stats.check_columns(&name, &table.schema())?;
            }
        }
        self.stats = stats.clone();
        Ok(())
    }

    /// The tables and views that are open.
    fn tables(&self) -> Vec<TableReference> {
        let mut tables = Vec::new();
        for catalog in
            self.context.catalog_names().iter().filter_map(|name| self.context.catalog(name))
        {
            for schema in catalog.schema_names() {
                let names =
                    catalog.schema(&schema).map(|schema| schema.table_names()).unwrap_or_default();
                tables.extend(
                    names.into_iter().map(|name| TableReference::partial(schema.as_str(), name)),
                );
            }
        }
        tables.sort();
        tables
    }

    /// Opens a table of [`Catalog::add_data`], if it is not open yet or its copy is out of date.
    pub async fn open(&mut self, name: &str) -> Result<()> {
        if let Some((path, stamp)) = self.copied.get(name)
            && *stamp != folder::stamp(path)
        {
            self.context.deregister_table(TableReference::bare(name)).in_file(path)?;
            self.unopened.extend(self.copied.remove(name).map(|(path, _)| (name.into(), path)));
        }
        let Some(path) = self.unopened.remove(name) else { return Ok(()) };
        let stamp = folder::stamp(&path);
        let spelled = folder::open(&self.context.state(), &path).await?;
        if spelled.is::<MemTable>() {
            self.copied.insert(name.to_owned(), (path.clone(), stamp));
        }
        let table = folder::fold_case(name, spelled.clone()).in_file(&path)?;
        let (before, after) = (spelled.schema(), table.schema());
        let renamed =
            before.fields().iter().zip(after.fields()).filter(|(a, b)| a.name() != b.name());
        self.folded.extend(renamed.map(|(field, _)| field.name().clone()));
        self.unfolded.extend(after.fields().iter().map(|field| field.name().clone()));
        self.folded.extend(path.file_stem().map(|stem| stem.to_string_lossy().into_owned()));

        let name = TableReference::bare(name);
        self.stats.check_columns(&name, &after)?;
        self.context.register_table(name, table).in_file(&path)?;
        Ok(())
    }

    /// Opens the tables that a statement may name. [`Catalog::bind`] does so too; a caller that
    /// times it can do this first.
    pub async fn open_for(&mut self, statement: &Statement) {
        for word in statement.words() {
            let name = word.value.to_ascii_lowercase();
            if let Err(error) = self.open(&name).await {
                self.broken.insert(name, error);
            }
        }
    }

    /// Parses a statement and resolves its names.
    pub async fn bind(&mut self, statement: &Statement) -> Result<LogicalPlan> {
        if !(self.unopened.is_empty() && self.copied.is_empty()) {
            self.open_for(statement).await;
        }
        // A quoted name keeps its case. One that is not found is folded, if a file's own name was.
        let (state, mut to_fold) = (self.context.state(), HashSet::new());
        let plan = loop {
            let error = match state.statement_to_plan(self.parse(statement, &to_fold)?).await {
                Ok(plan) => break plan,
                Err(error) => error,
            };
            let (message, before) = (error.to_string(), to_fold.len());
            let quoted = statement.words().filter(|word| word.quote_style.is_some());
            to_fold.extend(quoted.map(|word| word.value.as_str()).filter(|&name| {
                self.folded.contains(name)
                    && !self.unfolded.contains(name)
                    && message.contains(name)
            }));
            if to_fold.len() == before {
                let missing = self.missing_table(statement, &to_fold, &error);
                return Err(missing.unwrap_or_else(|| statement.explain(&error)));
            }
        };
        limits::check_plan(&plan).map_err(|fault| statement.error(fault))?;
        match &plan {
            LogicalPlan::Dml(dml) if self.copied.contains_key(dml.table_name.table()) => {
                let fault = "cannot change a CSV table; copy it with CREATE TABLE ... AS SELECT";
                return Err(statement.error(fault));
            }
            LogicalPlan::Ddl(DdlStatement::DropTable(it)) => {
                _ = self.copied.remove(it.name.table())
            }
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(it)) if it.or_replace => {
                self.copied.remove(it.name.table());
            }
            _ => {}
        }
        Ok(plan)
    }

    fn parse(&self, statement: &Statement, to_fold: &HashSet<&str>) -> Result<HostStatement> {
        let mut tokens = statement.tokens.clone();
        for token in &mut tokens {
            if let Token::Word(word) = &mut token.token
                && to_fold.contains(word.value.as_str())
            {
                word.value.make_ascii_lowercase();
            }
        }
        let parser =
            DFParserBuilder::new(tokens).with_recursion_limit(limits::PARSER_DEPTH).build();
        let parsed = parser.and_then(|mut parser| parser.parse_statements());
        let first = parsed.map_err(|error| statement.explain(&error))?.pop_front();
        let mut first = first.ok_or_else(|| statement.error("there is no statement here"))?;
        balance::balance(&mut first);
        Ok(first)
    }

    /// A better error than `error`, if that is about a table that does not exist.
    fn missing_table(
        &self,
        statement: &Statement,
        folded: &HashSet<&str>,
        error: &DataFusionError,
    ) -> Option<Error> {
        let parsed = self.parse(statement, folded).ok()?;
        let named = self.context.state().resolve_table_references(&parsed).ok()?;
        let message = error.to_string();
        let name =
            named.iter().find(|name| message.contains(&format!(".{}' not found", name.table())))?;
        if let Some(cause) =
            self.broken.get(name.table()).or(self.broken.get(&name.table().to_ascii_lowercase()))
        {
            return Some(cause.clone());
        }
        let tables = self.tables();
        let known = tables
            .iter()
            .map(TableReference::table)
            .chain(self.unopened.keys().map(String::as_str));
        let fault =
            format!("there is no table {:?}{}", name.to_string(), near_miss(name.table(), known));
        Some(statement.error_at(name.table(), fault))
    }
}
