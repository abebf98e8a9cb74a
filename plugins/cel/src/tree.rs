//! An expression, ready to evaluate.

use crate::Value;
use crate::library::Function;

pub enum Node {
    Constant(Value),
    Variable(String),
    /// A variable that a macro binds, by its place among those in scope.
    Local(usize),
    List(Vec<Item>),
    Map(Vec<(Node, Item)>),
    /// `a.b`, `a[b]`, and with `is_optional`, `a.?b` and `a[?b]`.
    Index {
        of: Box<Node>,
        key: Box<Node>,
        is_optional: bool,
    },
    Has {
        of: Box<Node>,
        key: Value,
    },
    /// `&&`, which `false` decides, or `||`, which `true` does.
    Logic {
        decisive: bool,
        operands: Box<[Node; 2]>,
    },
    Conditional(Box<[Node; 3]>),
    Call(Function, Vec<Node>),
    /// `or` and `orValue`, whose second operand is evaluated only if it is needed.
    Fallback {
        unwraps: bool,
        operands: Box<[Node; 2]>,
    },
    /// `optMap` and `optFlatMap`: an optional, and what to make of its value.
    MapOptional {
        wraps: bool,
        operands: Box<[Node; 2]>,
    },
    /// `cel.bind`: a value, and the expression that sees it.
    Bind(Box<[Node; 2]>),
    Loop(Box<Loop>),
}

/// An item of a list, or a value in a map. An optional one is left out if it has no value.
pub struct Item {
    pub value: Node,
    pub is_optional: bool,
}

pub struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    /// Whether it binds an index or key and a value, and not just an item or key.
    pub binds_two: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntries,
    SortBy,
}
