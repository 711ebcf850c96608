//! Files of SQL, cut into statements.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use super::error::{Error, InFile, Result, near_miss};
use super::limits;

/// One statement of a SQL file, within the limits of size and nesting but not yet parsed.
#[derive(Clone, Debug)]
pub struct Statement {
    file: Arc<Path>,
    /// Never empty, and without spaces or comments at the start.
    pub(super) tokens: Vec<TokenWithSpan>,
}

impl Statement {
    /// The statements of a UTF-8 file. It leaves out `psql` commands, such as those that `pg_dump`
    /// writes.
    pub fn read_all(file: &Path) -> Result<Vec<Statement>> {
        let sql = &read_text(file)?;
        let mut tokens = Vec::with_capacity(limits::count_tokens(sql).in_file(file)?);
        Tokenizer::new(&GenericDialect, sql)
            .tokenize_with_location_into_buf(&mut tokens)
            .map_err(|error| Error::at(file, error.location.line, error.message))?;

        let file: Arc<Path> = file.into();
        let mut statements = Vec::new();
        let mut rest = tokens.as_slice();
        while let Some(first) = rest.first() {
            let length = match first.token {
                Token::Whitespace(_) | Token::SemiColon => 1,
                Token::Backslash => {
                    let newline = Token::Whitespace(Whitespace::Newline);
                    rest.iter().take_while(|it| it.token != newline).count()
                }
                _ => {
                    let tokens = &rest[..statement_length(rest)];
                    limits::check(tokens).map_err(|(line, fault)| Error::at(&file, line, fault))?;
                    statements.push(Statement { file: file.clone(), tokens: tokens.to_vec() });
                    tokens.len()
                }
            };
            rest = &rest[length..];
        }
        Ok(statements)
    }

    /// The file that holds the statement.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// An error that points at the statement's first line.
    pub fn error(&self, fault: impl Display) -> Error {
        Error::at(&self.file, self.tokens[0].span.start.line, fault)
    }

    /// Words DataFusion's failure on this statement as one line.
    pub fn explain(&self, error: &DataFusionError) -> Error {
        match error.find_root() {
            DataFusionError::Collection(errors) if !errors.is_empty() => self.explain(&errors[0]),
            DataFusionError::SQL(error, _) => self.syntax_error(error),
            DataFusionError::SchemaError(error, _) => match &**error {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    let qualified = field.relation.is_some();
                    let known = valid_fields.iter().map(|known| {
                        if qualified { known.flat_name() } else { known.name.clone() }
                    });
                    let name = field.flat_name();
                    let hint = near_miss(&name, known);
                    self.error_at(&field.name, format!("there is no column {name:?}{hint}"))
                }
                other => self.error(other),
            },
            DataFusionError::External(error) => self.error(error),
            // Later lines list such things as every signature of a function.
            other => {
                let message = other.strip_backtrace();
                let message = message.trim_start_matches("Error during planning: ");
                self.error(message.lines().take(2).collect::<Vec<_>>().join(" "))
            }
        }
    }

    pub(super) fn syntax_error(&self, error: &ParserError) -> Error {
        match error {
            ParserError::RecursionLimitExceeded => self.error(limits::too_deep()),
            ParserError::TokenizerError(fault) | ParserError::ParserError(fault) => {
                self.error(format!("bad SQL: {fault}"))
            }
        }
    }

    /// An error that points at the first use of `name`.
    pub(super) fn error_at(&self, name: &str, fault: impl Display) -> Error {
        let is_name =
            |t: &&TokenWithSpan| matches!(&t.token, Token::Word(w) if spelling(w) == name);
        let token = self.tokens.iter().find(is_name).unwrap_or(&self.tokens[0]);
        Error::at(&self.file, token.span.start.line, fault)
    }

    /// The statement's keywords and names.
    pub(super) fn words(&self) -> impl Iterator<Item = &Word> {
        self.tokens.iter().filter_map(|token| match &token.token {
            Token::Word(word) => Some(word),
            _ => None,
        })
    }
}

/// The tokens before the semicolon that ends the first statement. The body of a rule or of a
/// function has semicolons of its own, in brackets or between `BEGIN ATOMIC` and `END`.
fn statement_length(tokens: &[TokenWithSpan]) -> usize {
    let (mut depth, mut previous, mut has_body) = (0, Keyword::NoKeyword, false);
    let ends = |token: &TokenWithSpan| {
        match &token.token {
            Token::SemiColon => return depth <= 0 || !has_body,
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::Word(word) => {
                let opens = previous == Keyword::BEGIN && word.value.eq_ignore_ascii_case("atomic");
                has_body |= opens || (previous, word.keyword) == (Keyword::CREATE, Keyword::RULE);
                depth += i32::from(opens || word.keyword == Keyword::CASE);
                depth -= i32::from(word.keyword == Keyword::END);
                previous = word.keyword;
            }
            _ => {}
        }
        false
    };
    tokens.iter().position(ends).unwrap_or(tokens.len())
}

/// The name that a word stands for: SQL folds case unless the word is quoted.
fn spelling(word: &Word) -> String {
    if word.quote_style.is_some() { word.value.clone() } else { word.value.to_ascii_lowercase() }
}

/// The text of a UTF-8 file, without its byte-order mark.
pub(super) fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut reader = File::open(file).in_file(file)?.take(limits::FILE_BYTES as u64 + 1);
    if reader.read_to_end(&mut bytes).in_file(file)? > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(Error::new(file, format!("the file is larger than the limit of {limit} MiB")));
    }
    let text = String::from_utf8(bytes).map_err(|_| not_utf8(file))?;
    let text = text.trim_start_matches('\u{feff}');
    // The tokenizer ends a comment only at a line feed.
    Ok(if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") })
}

pub(super) fn not_utf8(file: &Path) -> Error {
    Error::new(file, "the file is not UTF-8 text; save it with the encoding UTF-8")
}
