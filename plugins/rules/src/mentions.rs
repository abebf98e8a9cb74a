//! What an expression does with each variable, read from its syntax before it runs.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::parser::PrattParser;

/// The fields of a variable that an expression can reach.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fields {
    All,
    Only(BTreeSet<String>),
}

impl Fields {
    pub fn include(&self, field: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(fields) => fields.contains(field),
        }
    }
}

/// One way to use a variable. A question has an answer even if the variable is a missing field. Where an expression
/// has several, the last in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Anything that needs the value: `x > 1`, `x.name`, `x.startsWith(..)`.
    Computes,
    /// `x.map(..)`, `x.filter(..)` and the other loops that make a new value of it.
    Transforms,
    /// `x == 'a'`, `x != 'a'` and `x in [..]`.
    Compares,
    /// `has(x.a)`, `x.?a`, `'a' in x`, `size(x)`, `x.exists(..)` and `x.all(..)`.
    AsksWhatItHolds,
    /// `x == []`.
    ComparesWithList,
    /// `x == null` and `x != null`.
    ComparesWithNull,
}

pub struct Mention {
    pub variable: String,
    /// The field that it selects there, if that is a constant.
    pub field: Option<String>,
    pub used: Use,
}

/// Also lists the variables that macros bind. It fails only for a source that does not compile.
pub fn of(source: &str) -> Option<Vec<Mention>> {
    let tree = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true).parse(source).ok()?;
    let mut found = Vec::new();
    visit(&tree, None, Use::Computes, &mut found);
    Some(found)
}

fn visit(node: &IdedExpr, field: Option<&str>, used: Use, found: &mut Vec<Mention>) {
    let mut others: Vec<&IdedExpr> = Vec::new();
    match &node.expr {
        Expr::Unspecified | Expr::Literal(_) | Expr::Struct(_) => {}
        Expr::Ident(name) => {
            found.push(Mention { variable: name.trim_start_matches('.').into(), field: field.map(Into::into), used });
        }
        Expr::Select(select) => {
            let used = if select.test { Use::AsksWhatItHolds } else { Use::Computes };
            visit(&select.operand, Some(&select.field), used, found);
        }
        Expr::Call(call) => {
            let operands: Vec<&IdedExpr> = call.target.as_deref().into_iter().chain(&call.args).collect();
            for (position, operand) in operands.iter().enumerate() {
                let (field, used) = use_in(call, &operands, position);
                visit(operand, field, used, found);
            }
        }
        Expr::Comprehension(fold) => {
            let used =
                if matches!(fold.accu_init.expr, Expr::List(_)) { Use::Transforms } else { Use::AsksWhatItHolds };
            visit(&fold.iter_range, None, used, found);
            others.extend([&fold.accu_init, &fold.loop_cond, &fold.loop_step, &fold.result]);
        }
        Expr::List(list) => others.extend(&list.elements),
        Expr::Map(map) => {
            for entry in &map.entries {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    others.extend([&entry.key, &entry.value]);
                }
            }
        }
    }
    for other in others {
        visit(other, None, Use::Computes, found);
    }
}

/// What a call does with one of its operands, of which a method's receiver is the first.
fn use_in<'a>(call: &CallExpr, operands: &[&'a IdedExpr], position: usize) -> (Option<&'a str>, Use) {
    let other = operands.get(usize::from(position == 0)).map(|other| &other.expr);
    let key = match other {
        Some(Expr::Literal(LiteralValue::String(key))) => Some(key.inner()),
        _ => None,
    };
    match (call.func_name.as_str(), position) {
        (operators::INDEX, 0) => (key, Use::Computes),
        (operators::OPT_INDEX | operators::OPT_SELECT, 0) | (operators::IN, 1) => (key, Use::AsksWhatItHolds),
        (operators::IN, 0) => (None, Use::Compares),
        (operators::EQUALS | operators::NOT_EQUALS, _) => match other {
            Some(Expr::Literal(LiteralValue::Null)) => (None, Use::ComparesWithNull),
            Some(Expr::List(_)) => (None, Use::ComparesWithList),
            Some(Expr::Map(_)) => (None, Use::AsksWhatItHolds),
            _ => (None, Use::Compares),
        },
        ("size" | "all" | "exists" | "existsOne" | "exists_one", 0) => (None, Use::AsksWhatItHolds),
        ("transformList" | "transformMap" | "transformMapEntry", 0) => (None, Use::Transforms),
        _ => (None, Use::Computes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_use_of_a_variable_is_told_apart() {
        for (source, field, used) in [
            ("x > 1", None, Use::Computes),
            ("x.a.b == null", Some("a"), Use::Computes),
            ("x['a.b']", Some("a.b"), Use::Computes),
            ("x[y]", None, Use::Computes),
            ("y[x]", None, Use::Computes),
            ("[{'k': x.trim()}]", None, Use::Computes),
            ("y.exists(i, i > x.a)", Some("a"), Use::Computes),
            ("x.filter(i, true)", None, Use::Transforms),
            ("'a' != x", None, Use::Compares),
            ("x in ['a']", None, Use::Compares),
            ("has(x.a)", Some("a"), Use::AsksWhatItHolds),
            ("x.?a", Some("a"), Use::AsksWhatItHolds),
            ("x[?'a']", Some("a"), Use::AsksWhatItHolds),
            ("'a' in x", Some("a"), Use::AsksWhatItHolds),
            ("size(x)", None, Use::AsksWhatItHolds),
            ("x.all(i, true)", None, Use::AsksWhatItHolds),
            ("x.exists(k, v, true)", None, Use::AsksWhatItHolds),
            ("x == []", None, Use::ComparesWithList),
            ("null == x", None, Use::ComparesWithNull),
        ] {
            let mentions = of(source).unwrap();
            let own = mentions.iter().filter(|mention| mention.variable == "x");
            let found: Vec<_> = own.map(|mention| (mention.field.as_deref(), mention.used)).collect();
            assert_eq!(found, [(field, used)], "{source}");
        }
    }
}
