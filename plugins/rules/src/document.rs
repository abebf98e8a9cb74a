//! Reads of one object. Only the parts that a rule names leave the host, and only those become CEL values.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_cel::{Map, Value as Cel};
use weft_sdk::{Error, Object, Result, Snapshot, Value};

use crate::mentions::Fields;
use crate::path::Path;
use crate::secret::{self, Exposure};

/// Where an object is kept: in the host, or in a test.
pub trait Source {
    /// `None` if the value is missing or null.
    fn read(&self, pointer: &str) -> Result<Option<Value>>;

    fn pod_specs(&self) -> Vec<String> {
        Vec::new()
    }

    fn live(&self) -> Result<Option<Snapshot>> {
        Ok(None)
    }
}

impl Source for Object {
    fn read(&self, pointer: &str) -> Result<Option<Value>> {
        self.get(pointer)
    }

    fn pod_specs(&self) -> Vec<String> {
        Object::pod_specs(self)
    }

    fn live(&self) -> Result<Option<Snapshot>> {
        Object::live(self)
    }
}

impl Source for Snapshot {
    fn read(&self, pointer: &str) -> Result<Option<Value>> {
        self.get(pointer)
    }
}

/// An object as it is before a rule. It remembers what it has read, so it must not outlive an edit.
pub struct Document<'a> {
    source: &'a dyn Source,
    parts: RefCell<Vec<(Path, Rc<Value>)>>,
    views: RefCell<BTreeMap<(Path, Fields), Cel>>,
    pod_specs: OnceCell<Vec<Path>>,
    hides_values: OnceCell<bool>,
    live: OnceCell<Result<Cel>>,
}

impl<'a> Document<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self {
            source,
            parts: RefCell::default(),
            views: RefCell::default(),
            pod_specs: OnceCell::new(),
            hides_values: OnceCell::new(),
            live: OnceCell::new(),
        }
    }

    pub fn pod_specs(&self) -> &[Path] {
        self.pod_specs.get_or_init(|| self.source.pod_specs().iter().map(|at| Path::from_pointer(at)).collect())
    }

    /// Whether this is a Secret whose values the step may not read.
    pub fn hides_values(&self) -> bool {
        *self.hides_values.get_or_init(|| {
            let is_secret = self.with(&Path::from_pointer("/kind"), |kind| kind.is_some_and(|kind| kind == "Secret"));
            is_secret == Ok(true) && matches!(self.source.read("/data"), Err(Error::Denied(_)))
        })
    }

    pub fn hides(&self, at: &Path) -> bool {
        secret::exposure(at) == Exposure::Hidden && self.hides_values()
    }

    /// Calls `look` with the value at a path, which is `None` if it is missing or null.
    pub fn with<T>(&self, at: &Path, look: impl FnOnce(Option<&Value>) -> T) -> Result<T> {
        if self.hides(at) {
            return Err(secret::REFUSAL.into());
        }
        let known = self.parts.borrow().iter().find(|(start, _)| at.0.starts_with(&start.0)).cloned();
        let (start, part) = match known {
            Some(known) => known,
            None => {
                let part = (at.clone(), Rc::new(self.source.read(&at.to_string())?.unwrap_or_default()));
                self.parts.borrow_mut().push(part.clone());
                part
            }
        };
        let value = at.0[start.0.len()..].iter().try_fold(&*part, |parent, step| step.of(parent));
        Ok(look(value.filter(|value| !value.is_null())))
    }

    pub fn has(&self, at: &Path) -> Result<bool> {
        Ok(at.is_root() || self.with(at, |value| value.is_some())?)
    }

    /// The value at a path for CEL, or null. If it is a map, it has only `fields`.
    pub fn view(&self, at: &Path, fields: &Fields) -> Result<Cel> {
        let key = (at.clone(), fields.clone());
        if let Some(view) = self.views.borrow().get(&key) {
            return Ok(view.clone());
        }
        let mut view = match fields {
            Fields::Only(names) if at.is_root() => {
                let mut map = Map::default();
                for name in names.iter().filter(|name| !self.hides(&at.join(name))) {
                    match self.view(&at.join(name), &Fields::All)? {
                        Cel::Null => {}
                        value => map.insert(name, value),
                    }
                }
                map.into()
            }
            _ => self.with(at, |value| value.map_or(Cel::Null, |value| convert(value, fields)))?,
        };
        if secret::exposure(at) == Exposure::HoldsHidden && self.hides_values() {
            view = secret::conceal(at, view);
        }
        self.views.borrow_mut().insert(key, view.clone());
        Ok(view)
    }

    /// The same object as it is live, or null.
    pub fn live(&self) -> Result<Cel> {
        self.live.get_or_init(|| self.source.live()?.map_or(Ok(Cel::Null), |live| whole(&live))).clone()
    }
}

/// All of an object, for CEL.
pub fn whole(source: &dyn Source) -> Result<Cel> {
    Document::new(source).view(&Path::default(), &Fields::All)
}

fn convert(value: &Value, fields: &Fields) -> Cel {
    let (Value::Object(map), Fields::Only(names)) = (value, fields) else { return Cel::from_json(value) };
    let named = names.iter().filter_map(|name| Some((name.as_str(), map.get(name).filter(|value| !value.is_null())?)));
    named.map(|(name, value)| (name, Cel::from_json(value))).collect::<Map>().into()
}
