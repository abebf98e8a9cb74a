//! From the parser's tree to ours: resolves names and expands the macros that the parser does not know.
//!
//! A misspelt name is found here, because at run time a missing key or a `||` can hide it.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};

use crate::library::Function;
use crate::tree::{Item, Loop, LoopKind, Node};
use crate::value::TYPE_NAMES;
use crate::{Mistake, Value};

type Compiled<T = Node> = Result<T, Mistake>;

/// Bounds the stack that evaluation needs. The API server's parser has the same limit.
const DEEPEST: usize = 250;

pub struct Compiler<'a> {
    variables: &'a [&'a str],
    quantity: &'static str,
    locals: Vec<&'a str>,
    depth: usize,
    /// Each mention of a variable, with the field that is selected from it.
    pub uses: Vec<(String, Option<String>)>,
}

impl<'a> Compiler<'a> {
    pub fn new(variables: &'a [&'a str], quantity: &'static str) -> Self {
        Self { variables, quantity, locals: Vec::new(), depth: 0, uses: Vec::new() }
    }

    pub fn node(&mut self, parsed: &'a IdedExpr) -> Compiled {
        if self.depth == DEEPEST {
            return Err(Mistake::Syntax(format!("the expression is nested more than {DEEPEST} deep")));
        }
        self.depth += 1;
        let node = match &parsed.expr {
            Expr::Unspecified => Err(Mistake::Syntax("the expression is incomplete".into())),
            Expr::Literal(literal) => Ok(Node::Constant(constant(literal))),
            Expr::Ident(name) => self.name(name),
            Expr::Struct(message) => Err(Mistake::Type(message.type_name.clone())),
            Expr::Select(select) => self.select(parsed, select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(expanded) => self.standard_loop(expanded),
            Expr::List(list) => {
                let item = |(index, element)| self.item(element, list.optional_indices.contains(&index));
                list.elements.iter().enumerate().map(item).collect::<Compiled<_>>().map(Node::List)
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => {
                        Ok((self.node(&entry.key)?, self.item(&entry.value, entry.optional)?))
                    }
                    EntryExpr::StructField(field) => Err(Mistake::Variable(field.field.clone())),
                });
                entries.collect::<Compiled<_>>().map(Node::Map)
            }
        };
        self.depth -= 1;
        node
    }

    fn item(&mut self, parsed: &'a IdedExpr, is_optional: bool) -> Compiled<Item> {
        Ok(Item { value: self.node(parsed)?, is_optional })
    }

    fn pair(&mut self, first: &'a IdedExpr, second: &'a IdedExpr) -> Compiled<Box<[Node; 2]>> {
        Ok(Box::new([self.node(first)?, self.node(second)?]))
    }

    fn name(&mut self, name: &str) -> Compiled {
        if let Some(place) = self.locals.iter().rposition(|local| *local == name) {
            return Ok(Node::Local(place));
        }
        let name = name.trim_start_matches('.');
        if self.variables.contains(&name) {
            self.uses.push((name.into(), None));
            return Ok(Node::Variable(name.into()));
        }
        type_named(name).ok_or_else(|| Mistake::Variable(name.into()))
    }

    fn select(&mut self, whole: &IdedExpr, select: &'a SelectExpr) -> Compiled {
        if let Some(named) = dotted(whole).and_then(|name| type_named(&name)) {
            return Ok(named);
        }
        let of = Box::new(self.node(&select.operand)?);
        if let (Node::Variable(_), Some((_, field))) = (&*of, self.uses.last_mut()) {
            *field = Some(select.field.clone());
        }
        let key = Value::from(select.field.as_str());
        Ok(if select.test {
            Node::Has { of, key }
        } else {
            Node::Index { of, key: Box::new(Node::Constant(key)), is_optional: false }
        })
    }

    fn call(&mut self, call: &'a CallExpr) -> Compiled {
        let name = call.func_name.as_str();
        let Some(target) = call.target.as_deref() else {
            let is_quantity = name == "quantity" && call.args.len() == 1;
            return self.global_call(if is_quantity { self.quantity } else { name }, &call.args);
        };
        let namespace = dotted(target);
        if let Some(qualified) = namespace.as_ref().map(|namespace| format!("{namespace}.{name}")) {
            if let ("cel.bind", [variable, value, body]) = (qualified.as_str(), call.args.as_slice()) {
                return Ok(Node::Bind(Box::new([self.node(value)?, self.within(&[local(variable, name)?], body)?])));
            }
            if Function::exists(&qualified) {
                return self.function(&qualified, call.args.iter().collect());
            }
            if namespace.is_some_and(|name| Function::is_namespace(&name) && !self.is_declared(&name)) {
                return Err(Mistake::Function(qualified));
            }
        }
        let kind = match (name, call.args.as_slice()) {
            ("or" | "orValue", [other]) => {
                return Ok(Node::Fallback { unwraps: name == "orValue", operands: self.pair(target, other)? });
            }
            ("optMap" | "optFlatMap", [variable, body]) => {
                let operands = Box::new([self.node(target)?, self.within(&[local(variable, name)?], body)?]);
                return Ok(Node::MapOptional { wraps: name == "optMap", operands });
            }
            ("sortBy", [variable, key]) => {
                return self.looping(LoopKind::SortBy, target, &[local(variable, name)?], None, key);
            }
            ("all", [_, _, _]) => LoopKind::All,
            ("exists", [_, _, _]) => LoopKind::Exists,
            ("existsOne" | "exists_one", [_, _, _]) => LoopKind::ExistsOne,
            ("transformList", [_, _, _] | [_, _, _, _]) => LoopKind::List,
            ("transformMap", [_, _, _] | [_, _, _, _]) => LoopKind::Map,
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => LoopKind::MapEntries,
            _ => return self.function(&format!(".{name}"), [target].into_iter().chain(&call.args).collect()),
        };
        let names = [local(&call.args[0], name)?, local(&call.args[1], name)?];
        let filter = (call.args.len() == 4).then(|| &call.args[2]);
        self.looping(kind, target, &names, filter, &call.args[call.args.len() - 1])
    }

    fn is_declared(&self, name: &str) -> bool {
        self.locals.contains(&name) || self.variables.contains(&name)
    }

    fn global_call(&mut self, name: &str, arguments: &'a [IdedExpr]) -> Compiled {
        Ok(match (name, arguments) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => {
                Node::Logic { decisive: name == operators::LOGICAL_OR, operands: self.pair(left, right)? }
            }
            (operators::CONDITIONAL, [test, then, otherwise]) => {
                Node::Conditional(Box::new([self.node(test)?, self.node(then)?, self.node(otherwise)?]))
            }
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [of, key]) => Node::Index {
                of: Box::new(self.node(of)?),
                key: Box::new(self.node(key)?),
                is_optional: name != operators::INDEX,
            },
            _ => self.function(name.trim_start_matches('.'), arguments.iter().collect())?,
        })
    }

    fn function(&mut self, name: &str, arguments: Vec<&'a IdedExpr>) -> Compiled {
        let arguments = arguments.into_iter().map(|argument| self.node(argument)).collect::<Compiled<Vec<_>>>();
        let bare = name.trim_start_matches('.');
        if !Function::exists(bare) && !Function::exists(&format!(".{bare}")) {
            return Err(Mistake::Function(bare.into()));
        }
        let arguments = arguments?;
        let function = Function::find(name, arguments.len()).ok_or_else(|| Mistake::Arguments(bare.into()))?;
        Ok(Node::Call(function, arguments))
    }

    /// Recovers `all`, `exists`, `exists_one`, `map` and `filter` from the folds that the parser makes of them.
    fn standard_loop(&mut self, fold: &'a ComprehensionExpr) -> Compiled {
        let appended = |step: &'a IdedExpr| match as_call(step) {
            Some((operators::ADD, [_, IdedExpr { expr: Expr::List(list), .. }])) => list.elements.first(),
            _ => None,
        };
        let (kind, filter, body) = match as_call(&fold.loop_step) {
            Some((operators::LOGICAL_AND, [_, test])) => (LoopKind::All, None, Some(test)),
            Some((operators::LOGICAL_OR, [_, test])) => (LoopKind::Exists, None, Some(test)),
            Some((operators::CONDITIONAL, [test, step, _])) => match appended(step) {
                Some(item) => (LoopKind::List, Some(test), Some(item)),
                None => (LoopKind::ExistsOne, None, Some(test)),
            },
            _ => (LoopKind::List, None, appended(&fold.loop_step)),
        };
        let body = body.ok_or_else(|| Mistake::Syntax("this macro is not supported".into()))?;
        self.looping(kind, &fold.iter_range, &[&fold.iter_var], filter, body)
    }

    fn looping(
        &mut self,
        kind: LoopKind,
        range: &'a IdedExpr,
        names: &[&'a str],
        filter: Option<&'a IdedExpr>,
        body: &'a IdedExpr,
    ) -> Compiled {
        let range = self.node(range)?;
        let filter = filter.map(|filter| self.within(names, filter)).transpose()?;
        let body = self.within(names, body)?;
        Ok(Node::Loop(Box::new(Loop { kind, range, binds_two: names.len() == 2, filter, body })))
    }

    fn within(&mut self, names: &[&'a str], body: &'a IdedExpr) -> Compiled {
        let outer = self.locals.len();
        self.locals.extend(names);
        let node = self.node(body);
        self.locals.truncate(outer);
        node
    }
}

fn as_call(parsed: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &parsed.expr {
        Expr::Call(call) => Some((&call.func_name, &call.args)),
        _ => None,
    }
}

/// The name that a macro binds.
fn local<'a>(parsed: &'a IdedExpr, macro_name: &str) -> Compiled<&'a str> {
    match &parsed.expr {
        Expr::Ident(name) => Ok(name),
        _ => Err(Mistake::Arguments(macro_name.into())),
    }
}

/// The text of `a`, `a.b` or `a.b.c`. No type and no function has a longer name.
fn dotted(mut parsed: &IdedExpr) -> Option<String> {
    let mut fields = String::new();
    for _ in 0..3 {
        match &parsed.expr {
            Expr::Ident(name) => return Some(format!("{name}{fields}")),
            Expr::Select(select) if !select.test => {
                (parsed, fields) = (&select.operand, format!(".{}{fields}", select.field))
            }
            _ => break,
        }
    }
    None
}

fn type_named(name: &str) -> Option<Node> {
    TYPE_NAMES.iter().find(|known| **known == name).map(|known| Node::Constant(Value::Type(known)))
}

fn constant(literal: &LiteralValue) -> Value {
    match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(flag) => Value::Bool(*flag.inner()),
        LiteralValue::Int(number) => Value::Int(*number.inner()),
        LiteralValue::UInt(number) => Value::Uint(*number.inner()),
        LiteralValue::Double(number) => Value::Double(*number.inner()),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    }
}
