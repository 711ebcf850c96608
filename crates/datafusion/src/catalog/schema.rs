//! `schema.sql`: tables, keys and views, without rows.
//!
//! A dump is full of statements that neither parser knows and that no plan depends on. So each
//! statement is recognised by its first words, and only the parts that matter are parsed.

use std::collections::{BTreeMap, HashMap};

use datafusion::common::{Constraint, Constraints, TableReference};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement as HostStatement;
use datafusion::sql::planner::{IdentNormalizer, object_name_to_table_reference};
use datafusion::sql::sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use datafusion::sql::sqlparser::ast::{
    self, ArrayElemTypeDef, ColumnDef, ColumnOption, ColumnOptionDef, DataType, Ident, IndexColumn,
    ObjectName, TableConstraint,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword as K;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Declared;
use super::error::{Result, near_miss};
use super::script::Statement;

/// The first words of statements that declare nothing.
#[rustfmt::skip]
const IGNORED: &[K] = &[
    K::ALTER, K::ANALYZE, K::BEGIN, K::COMMENT, K::COMMIT, K::DROP, K::END, K::GRANT, K::INSERT,
    K::PRAGMA, K::REFRESH, K::RESET, K::REVOKE, K::SECURITY, K::SELECT, K::SET, K::START, K::USE,
];

/// Words that may stand between `CREATE` and the kind of thing created.
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "or", "replace", "global", "local", "temp", "temporary", "unlogged", "foreign", "materialized",
];

/// The other things that PostgreSQL creates, by their first word.
#[rustfmt::skip]
const OTHER_OBJECTS: &[&str] = &[
    "access", "aggregate", "cast", "collation", "constraint", "conversion", "data", "database",
    "default", "event", "extension", "function", "index", "language", "operator", "policy",
    "procedural", "procedure", "publication", "role", "rule", "schema", "sequence", "server",
    "statistics", "subscription", "tablespace", "text", "transform", "trigger", "trusted", "user",
];

/// What a schema file declares.
#[derive(Default)]
pub(super) struct Schema<'a> {
    pub tables: BTreeMap<TableReference, Declaration<'a>>,
    pub views: Vec<View<'a>>,
    /// What each domain and user-defined type is planned as.
    types: HashMap<String, DataType>,
}

pub(super) struct View<'a> {
    pub name: TableReference,
    pub statement: &'a Statement,
    /// A view that cannot be parsed should cost the user that view, not the whole schema.
    pub query: Result<Box<ast::Query>, ParserError>,
}

/// One table's columns and keys.
pub(super) struct Declaration<'a> {
    statement: &'a Statement,
    columns: Vec<ColumnDef>,
    keys: Vec<Constraint>,
}

impl<'a> Schema<'a> {
    pub fn parse(statements: &'a [Statement]) -> Result<Self> {
        let mut schema = Schema::default();
        for statement in statements {
            let tokens = without_inheritance(without_view_options(&statement.tokens));
            let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
            schema.declare(statement, &mut parser).map_err(|fault| match fault {
                Fault::Syntax(error) => statement.syntax_error(&error),
                Fault::Other(fault) => statement.error(fault),
            })?;
        }
        Ok(schema)
    }

    fn declare(&mut self, statement: &'a Statement, parser: &mut Parser) -> Result<(), Fault> {
        if parser.parse_keywords(&[K::ALTER, K::TABLE]) {
            return self.alter_table(parser);
        }
        if parser.parse_one_of_keywords(IGNORED).is_some() {
            return Ok(());
        }
        parser.expect_keyword(K::CREATE)?;
        let mut kind = parser.parse_identifier()?.value.to_lowercase();
        while MODIFIERS.contains(&kind.as_str()) {
            kind = parser.parse_identifier()?.value.to_lowercase();
        }
        match kind.as_str() {
            "table" => self.create_table(statement, parser)?,
            "view" => {
                let name = table_name(parser)?;
                while !parser.parse_keyword(K::AS) && parser.next_token() != Token::EOF {}
                self.views.push(View { name, statement, query: parser.parse_query() });
            }
            "unique" => {
                parser.expect_keyword(K::INDEX)?;
                let index = parser.parse_create_index(true)?;
                // An index on a view, on part of a table or on an expression is no key.
                let name = reference(index.table_name)?;
                if let (Some(table), None) = (self.tables.get_mut(&name), index.predicate) {
                    table.add_key(&index.columns, Constraint::Unique)?;
                }
            }
            "domain" => {
                let name = parser.parse_object_name(false)?.to_string().to_lowercase();
                _ = parser.parse_keyword(K::AS);
                self.types.insert(name, self.resolve(parser.parse_data_type()?));
            }
            "type" => {
                let name = parser.parse_object_name(false)?.to_string().to_lowercase();
                self.types.insert(name, DataType::Text);
            }
            other if OTHER_OBJECTS.contains(&other) => {}
            other => {
                let hint = near_miss(other, ["table", "view", "index"]);
                return Err(format!("cannot create a {other:?}{hint}").into());
            }
        }
        Ok(())
    }

    fn create_table(&mut self, statement: &'a Statement, parser: &mut Parser) -> Result<(), Fault> {
        let name = table_name(parser)?;
        let mut parents = Vec::new();
        if parser.parse_keywords(&[K::PARTITION, K::OF]) {
            parents.push(table_name(parser)?);
        }
        let (mut columns, constraints) = parser.parse_columns()?;
        if parser.parse_keyword(K::INHERITS) {
            parser.expect_token(&Token::LParen)?;
            parents = parser.parse_comma_separated(table_name)?;
        }
        for parent in parents.iter().rev() {
            let inherited = &self.table(parent)?.columns;
            columns.retain(|own| inherited.iter().all(|column| column.name != own.name));
            columns.splice(0..0, inherited.iter().cloned());
        }
        // The rest is about storage, unless a semicolon is missing.
        while parser.peek_token() != Token::EOF {
            if parser.peek_keyword(K::CREATE) || parser.peek_keyword(K::SELECT) {
                return parser.expected("a semicolon", parser.peek_token()).map_err(Fault::Syntax);
            }
            parser.advance_token();
        }

        let mut table = Declaration { statement, columns: Vec::new(), keys: Vec::new() };
        for column in columns {
            table.add_column(ColumnDef { data_type: self.resolve(column.data_type), ..column });
        }
        constraints.iter().try_for_each(|constraint| table.add_constraint(constraint))?;
        match self.tables.insert(name.clone(), table) {
            Some(_) => Err(format!("table {:?} is declared twice", name.table()).into()),
            None => Ok(()),
        }
    }

    fn alter_table(&mut self, parser: &mut Parser) -> Result<(), Fault> {
        _ = parser.parse_keywords(&[K::IF, K::EXISTS]);
        _ = parser.parse_keyword(K::ONLY);
        let name = table_name(parser)?;
        while parser.peek_token() != Token::EOF {
            if parser.parse_keyword(K::ADD) {
                self.add(&name, parser)?;
            } else if parser.peek_keyword(K::RENAME)
                || (parser.parse_keyword(K::DROP) && !parser.peek_keyword(K::CONSTRAINT))
            {
                let fault = "a schema cannot rename or drop; declare the table as it ends up";
                return Err(fault.to_owned().into());
            }
            // The rest of this action changes nothing that a plan depends on.
            while ![Token::Comma, Token::EOF].contains(&parser.next_token().token) {}
        }
        Ok(())
    }

    /// What follows `ALTER TABLE name ADD`.
    fn add(&mut self, name: &TableReference, parser: &mut Parser) -> Result<(), Fault> {
        if parser.parse_keyword(K::CONSTRAINT) {
            parser.parse_identifier()?;
        }
        if parser.parse_keyword(K::EXCLUDE) {
            return Ok(());
        }
        if let Some(constraint) = parser.parse_optional_table_constraint()? {
            return Ok(self.table(name)?.add_constraint(&constraint)?);
        }
        _ = parser.parse_keyword(K::COLUMN);
        let if_new = parser.parse_keywords(&[K::IF, K::NOT, K::EXISTS]);
        let column = parser.parse_column_def()?;
        let column = ColumnDef { data_type: self.resolve(column.data_type), ..column };
        let table = self.table(name)?;
        if !(if_new && table.columns.iter().any(|old| fold(&old.name) == fold(&column.name))) {
            table.add_column(column);
        }
        Ok(())
    }

    fn table(&mut self, name: &TableReference) -> Result<&mut Declaration<'a>, String> {
        if !self.tables.contains_key(name) {
            let hint = near_miss(name.table(), self.tables.keys().map(TableReference::table));
            return Err(format!("table {:?} is not declared above{hint}", name.table()));
        }
        Ok(self.tables.get_mut(name).expect("it was just found"))
    }

    /// Replaces a user's type. One with a qualified name that is not declared is an extension's.
    fn resolve(&self, data_type: DataType) -> DataType {
        match data_type {
            DataType::Custom(ref name, _) => match self.types.get(&name.to_string().to_lowercase())
            {
                Some(known) => known.clone(),
                None if name.0.len() > 1 => DataType::Text,
                None => data_type,
            },
            DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => DataType::Array(
                ArrayElemTypeDef::SquareBracket(Box::new(self.resolve(*element)), None),
            ),
            other => other,
        }
    }
}

impl Declaration<'_> {
    fn add_column(&mut self, mut column: ColumnDef) {
        let key = vec![self.columns.len()];
        let mut required = false;
        for definition in column.options.drain(..) {
            match definition.option {
                ColumnOption::NotNull => required = true,
                ColumnOption::PrimaryKey(_) => self.keys.push(Constraint::PrimaryKey(key.clone())),
                ColumnOption::Unique(_) => self.keys.push(Constraint::Unique(key.clone())),
                _ => {}
            }
        }
        let not_null = ColumnOptionDef { name: None, option: ColumnOption::NotNull };
        column.options.extend(required.then_some(not_null));
        self.columns.push(column);
    }

    fn add_constraint(&mut self, constraint: &TableConstraint) -> Result<(), String> {
        match constraint {
            TableConstraint::PrimaryKey(key) => self.add_key(&key.columns, Constraint::PrimaryKey),
            TableConstraint::Unique(key) => self.add_key(&key.columns, Constraint::Unique),
            _ => Ok(()),
        }
    }

    fn add_key(
        &mut self,
        parts: &[IndexColumn],
        kind: fn(Vec<usize>) -> Constraint,
    ) -> Result<(), String> {
        let names: Vec<String> = self.columns.iter().map(|column| fold(&column.name)).collect();
        let mut key = Vec::new();
        for part in parts {
            let ast::Expr::Identifier(name) = &part.column.expr else { return Ok(()) };
            let name = fold(name);
            let missing = || format!("a key has no column {name:?}{}", near_miss(&name, &names));
            key.push(names.iter().position(|known| *known == name).ok_or_else(missing)?);
        }
        self.keys.push(kind(key));
        Ok(())
    }

    /// Has DataFusion choose the columns' types.
    pub async fn build(self, name: TableReference, state: &SessionState) -> Result<Declared> {
        let stand_in = ObjectName::from(vec![Ident::new("declared")]);
        let create = CreateTableBuilder::new(stand_in).columns(self.columns).build();
        let plan = state.statement_to_plan(HostStatement::Statement(Box::new(create.into()))).await;
        let plan = plan.map_err(|error| self.statement.explain(&error))?;
        let schema = plan.inputs()[0].schema();
        schema.check_names().map_err(|error| self.statement.explain(&error))?;
        let schema = schema.inner().clone();
        Ok(Declared { name, schema, keys: Constraints::new_unverified(self.keys) })
    }
}

enum Fault {
    Syntax(ParserError),
    Other(String),
}

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Self {
        Fault::Syntax(error)
    }
}

impl From<String> for Fault {
    fn from(fault: String) -> Self {
        Fault::Other(fault)
    }
}

/// Drops a closing `WITH NO DATA` or `WITH CHECK OPTION`, which the parser would take for part of
/// a view's `GROUP BY`.
fn without_view_options(tokens: &[TokenWithSpan]) -> &[TokenWithSpan] {
    let ending = tokens.iter().enumerate().rev().filter_map(|(at, token)| match &token.token {
        Token::Whitespace(_) => None,
        Token::Word(word) => Some((at, word.keyword)),
        _ => Some((at, K::NoKeyword)),
    });
    let options = [K::NO, K::DATA, K::LOCAL, K::CASCADED, K::CHECK, K::OPTION];
    match ending.take(4).find(|(_, keyword)| !options.contains(keyword)) {
        Some((at, K::WITH)) => &tokens[..at],
        _ => tokens,
    }
}

/// Drops the `ONLY` of `ON ONLY`, and `NO INHERIT`, which the parser does not know.
fn without_inheritance(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let keyword = |token: &TokenWithSpan| match &token.token {
        Token::Word(word) => Some(word.keyword),
        _ => None,
    };
    let mut kept = Vec::new();
    for token in tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_))) {
        match (kept.last().and_then(keyword), keyword(token)) {
            (Some(K::ON), Some(K::ONLY)) => {}
            (Some(K::NO), Some(K::INHERIT)) => drop(kept.pop()),
            _ => kept.push(token.clone()),
        }
    }
    kept
}

fn fold(name: &Ident) -> String {
    IdentNormalizer::new(true).normalize(name.clone())
}

fn table_name(parser: &mut Parser) -> Result<TableReference, ParserError> {
    _ = parser.parse_keywords(&[K::IF, K::NOT, K::EXISTS]);
    reference(parser.parse_object_name(false)?)
}

/// A table's schema and name. The database's name means nothing here.
fn reference(name: ObjectName) -> Result<TableReference, ParserError> {
    let name = object_name_to_table_reference(name, true)
        .map_err(|error| ParserError::ParserError(error.message().into_owned()))?;
    Ok(TableReference::partial(name.schema().unwrap_or("public"), name.table()))
}
