//! The macros that go through a list or a map.

use crate::evaluate::{Scope, Verdict};
use crate::failure::Outcome;
use crate::library::lists::sort_by_keys;
use crate::operators::no_overload;
use crate::tree::{Loop, LoopKind};
use crate::{Failure, Map, Value};

impl Loop {
    pub fn run(&self, scope: &mut Scope) -> Outcome {
        let rounds = self.rounds(&scope.evaluate(&self.range)?)?;
        let rounds = rounds.chunks(if self.binds_two { 2 } else { 1 });
        if let LoopKind::All | LoopKind::Exists = self.kind {
            let mut verdict = Verdict::new(self.kind == LoopKind::Exists);
            let mut answers = rounds.map(|locals| scope.with(locals, |scope| scope.test(&self.body)));
            let is_decided = answers.any(|answer| verdict.is_decided_by(answer));
            return verdict.finish(is_decided);
        }
        // The API server goes on after a failure. One in a condition replaces an earlier one; one in a body does not.
        let mut results = Ok(Vec::new());
        for locals in rounds {
            let condition = if self.kind == LoopKind::ExistsOne { Some(&self.body) } else { self.filter.as_ref() };
            match (condition.map_or(Ok(true), |test| scope.with(locals, |scope| scope.test(test))), &mut results) {
                (Err(failure), _) if failure.is_unknown() => return Err(failure),
                (Err(failure), _) => results = Err(failure),
                (Ok(true), Ok(kept)) if self.kind == LoopKind::ExistsOne => kept.push((Value::Null, Value::Null)),
                (Ok(true), Ok(kept)) => match scope.with(locals, |scope| scope.evaluate(&self.body)) {
                    Ok(value) => kept.push((locals[0].clone(), value)),
                    Err(failure) if failure.is_unknown() => return Err(failure),
                    Err(failure) => results = Err(failure),
                },
                (Ok(_), _) => {}
            }
        }
        self.gather(results?)
    }

    /// The values of the loop's variables, round after round.
    fn rounds(&self, range: &Value) -> Outcome<Vec<Value>> {
        Ok(match range {
            Value::List(list) if self.binds_two => {
                (0..).zip(list.iter()).flat_map(|(index, item)| [Value::Int(index), item.clone()]).collect()
            }
            Value::List(list) => list.to_vec(),
            Value::Map(map) if self.binds_two => {
                map.entries()?.iter().flat_map(|(key, value)| [key.clone(), value.clone()]).collect()
            }
            Value::Map(map) => map.entries()?.iter().map(|(key, _)| key.clone()).collect(),
            other => return Err(Failure::Error(format!("got '{}', expected iterable type", other.go_type()))),
        })
    }

    /// `results` pairs each round's first variable with the value of its body.
    fn gather(&self, results: Vec<(Value, Value)>) -> Outcome {
        let entries = match self.kind {
            LoopKind::ExistsOne => return Ok(Value::Bool(results.len() == 1)),
            LoopKind::SortBy => return sort_by_keys(results),
            LoopKind::All | LoopKind::Exists | LoopKind::List => {
                return Ok(results.into_iter().map(|(_, value)| value).collect());
            }
            LoopKind::Map => results,
            LoopKind::MapEntries => {
                let mut entries = Vec::new();
                for (_, value) in &results {
                    let Value::Map(map) = value else { return Err(no_overload()) };
                    entries.extend_from_slice(map.entries()?);
                }
                entries
            }
        };
        let mut map = Map::default();
        for (key, value) in entries {
            if map.find(&key)?.is_some() {
                return Err(Failure::Error(format!("insert failed: key {} already exists", key.to_text()?)));
            }
            map.put(key, value)?;
        }
        Ok(map.into())
    }
}
