//! Limits on the size of SQL.
//!
//! DataFusion's parser, binder and trees all recurse, and some of its passes are quadratic in a
//! tree's depth. So the limits are checked on the tokens, in one pass, before any tree exists.

use std::collections::HashMap;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) const FILE_BYTES: usize = 64 << 20;
const FILE_TOKENS: usize = 3_000_000;
/// Levels of brackets and `CASE`.
const NESTING: usize = 200;
/// The parser's own count of levels. It spends a few on each of ours.
pub(super) const PARSER_DEPTH: usize = 4 * NESTING + 2 * CHAIN;
/// Tables in one `FROM`.
const JOINED: usize = 2_000;
/// `SELECT`s and `VALUES` lists in a statement.
const SELECTS: usize = 5_000;
/// `AND`s and `OR`s in a statement.
const CONDITIONS: usize = 20_000;
/// Other operators, applied one to the result of another.
const CHAIN: usize = 500;
/// Uses of tables in a statement, once each use of a `WITH` query has its own copy.
const USES: usize = 10_000;
/// Operators in a plan, once each use of a view or a `WITH` query has its own copy.
const OPERATORS: usize = 100_000;

/// An upper bound on the tokens in `sql`, unless it is over the limit.
pub(super) fn count_tokens(sql: &str) -> Result<usize, String> {
    let count = sql.as_bytes().chunk_by(|a, b| is_in_word(*a) && is_in_word(*b)).count();
    if count > FILE_TOKENS {
        return Err(format!("more than {FILE_TOKENS} words, spaces and symbols; split the file"));
    }
    Ok(count)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn too_deep() -> String {
    format!("nested more than {NESTING} levels deep; name the inner queries in a WITH clause")
}

/// What has been seen inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// The tables so far, while in a `FROM` clause.
    joined: Option<usize>,
    /// The operators of the current operand of `AND`, `OR` or a comma.
    chain: usize,
    /// The longest chain in brackets within that operand.
    inner: usize,
    /// The longest chain of any operand, with what is inside it.
    longest: usize,
}

/// Checks one statement. An error has the line at which a limit was passed.
pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<(), (u64, String)> {
    use Keyword as K;

    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut selects, mut conditions) = (0, 0);
    let mut uses = Uses::default();
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { K::NoKeyword };
        uses.see(token, keyword, level.joined.is_some());
        let mut ends_operand = true;
        match (token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, K::CASE) => {
                level.chain += usize::from(*token == Token::LBracket);
                outer.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, K::END) => {
                if let Some(parent) = outer.pop() {
                    level = Level { inner: parent.inner.max(level.longest), ..parent };
                }
                ends_operand = false;
            }
            (Token::Comma, _) | (_, K::JOIN) => level.joined = level.joined.map(|n| n + 1),
            (_, K::FROM) => level.joined = level.joined.or(Some(1)),
            (_, K::WHERE | K::GROUP | K::ORDER | K::HAVING) => level.joined = None,
            (_, K::SELECT | K::VALUES) => (level.joined, selects) = (None, selects + 1),
            (_, K::AND | K::OR) => conditions += 1,
            (_, K::WHEN | K::THEN) => {}
            _ => {
                level.chain += usize::from(is_operator(token));
                ends_operand = false;
            }
        }
        level.longest = level.longest.max(level.chain + level.inner);
        if ends_operand {
            (level.chain, level.inner) = (0, 0);
        }

        let fault = if outer.len() > NESTING {
            too_deep()
        } else if level.joined > Some(JOINED) {
            format!("more than {JOINED} tables in one FROM clause; join them in steps")
        } else if selects > SELECTS {
            format!("more than {SELECTS} SELECTs in one statement; split it")
        } else if conditions > CONDITIONS {
            format!("more than {CONDITIONS} ANDs and ORs in one statement; use IN or a table")
        } else if uses.current.count > USES {
            format!("more than {USES} uses of tables once WITH queries are expanded; {STORE}")
        } else if level.longest > CHAIN {
            format!("more than {CHAIN} operators in one expression; compute it in steps")
        } else {
            continue;
        };
        return Err((span.start.line, fault));
    }
    Ok(())
}

const STORE: &str = "store those that are used often as tables";

/// Counts uses of tables. DataFusion copies a `WITH` query for each use as it binds, so forty that
/// each use the last one twice would fill any memory.
#[derive(Default)]
struct Uses<'a> {
    current: Brackets,
    outer: Vec<Brackets>,
    /// The uses in each `WITH` query so far.
    named: HashMap<String, usize>,
    /// The last token that is not a space or a comment, and its keyword.
    last: Option<(&'a Token, Keyword)>,
}

#[derive(Default)]
struct Brackets {
    count: usize,
    /// The last word that stood where the name of a `WITH` query could.
    candidate: String,
    /// Whether these brackets hold the query that their parent's candidate names.
    is_definition: bool,
}

impl<'a> Uses<'a> {
    fn see(&mut self, token: &'a Token, keyword: Keyword, in_from: bool) {
        use Keyword as K;

        match (self.last, token) {
            (_, Token::Whitespace(_)) => return,
            (last, Token::LParen) => {
                let is_definition = matches!(last, Some((_, K::AS | K::MATERIALIZED)));
                let inner = Brackets { is_definition, ..Brackets::default() };
                self.outer.push(std::mem::replace(&mut self.current, inner));
            }
            (_, Token::RParen) => {
                let inner =
                    std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default());
                if inner.is_definition {
                    self.named.insert(std::mem::take(&mut self.current.candidate), inner.count);
                } else {
                    self.current.count += inner.count;
                }
            }
            (Some((Token::Comma, _) | (_, K::FROM | K::JOIN)), Token::Word(word)) if in_from => {
                self.current.count +=
                    self.named.get(&word.value.to_lowercase()).map_or(1, |&n| n.max(1));
            }
            (Some((Token::Comma, _) | (_, K::WITH | K::RECURSIVE)), Token::Word(word)) => {
                self.current.candidate = word.value.to_lowercase();
            }
            _ => {}
        }
        self.last = Some((token, keyword));
    }
}

fn is_operator(token: &Token) -> bool {
    use Keyword as K;

    match token {
        Token::Word(word) => matches!(
            word.keyword,
            K::IS | K::NOT | K::IN | K::LIKE | K::ILIKE | K::SIMILAR | K::AT | K::XOR | K::COLLATE
        ),
        Token::Whitespace(_) | Token::Period | Token::Number(..) => false,
        Token::SingleQuotedString(_) => false,
        _ => true,
    }
}

/// Checks a bound plan, which views that use each other twice make exponentially large.
pub(super) fn check_plan(plan: &LogicalPlan) -> Result<(), String> {
    let mut operators = 0;
    let walk = plan.apply_with_subqueries(|_| {
        operators += 1;
        Ok(if operators > OPERATORS {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    });
    match walk {
        Ok(TreeNodeRecursion::Stop) => {
            Err(format!("more than {OPERATORS} operators once views are expanded; {STORE}"))
        }
        _ => Ok(()),
    }
}
