use weft_sdk::{Needs, Object, Plugin, Quantity, Result};

const STORAGE: &str = "/spec/resources/requests/storage";
const VOLUME: &str = "/spec/volumeName";
const CLASS: &str = "/spec/storageClassName";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claims {}

impl Plugin for Claims {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().kinds(["PersistentVolumeClaim"]).write([STORAGE, VOLUME, CLASS]))
    }

    fn visit(&self, claim: &Object) -> Result<()> {
        let Some(live) = claim.live()? else { return Ok(()) };
        if let (Some(wanted), Some(held)) = (claim.get::<Quantity>(STORAGE)?, live.get::<Quantity>(STORAGE)?) {
            if wanted < held {
                claim.warn(STORAGE, format!("keeping {held}: a claim cannot shrink to {wanted}"));
            }
            if wanted <= held {
                claim.set(STORAGE, held)?;
            }
        }
        // An empty volume name is unset, but an empty class is a choice: it means no class.
        if claim.get::<String>(VOLUME)?.is_none_or(|name| name.is_empty())
            && let Some(volume) = live.get::<String>(VOLUME)?
        {
            claim.set(VOLUME, volume)?;
        }
        match live.get::<String>(CLASS)? {
            Some(class) => claim.set_default(CLASS, class),
            None => Ok(()),
        }
    }
}

weft_sdk::export!(Claims);
