//! `weft schema`

use anyhow::Result;
use schemars::generate::SchemaSettings;

use super::Console;
use crate::authoring::CaseFile;
use crate::input::package::PackageFile;
use crate::pipeline::PipelineFile;
use crate::show::json;
use crate::stack::file::StackFile;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum File {
    /// A plugin directory's pipeline.yaml
    Pipeline,
    /// A package's package.yaml
    Package,
    /// A test case's step.yaml
    Step,
    /// A stack file
    Stack,
}

pub fn run(file: File, console: &Console) -> Result<()> {
    // The draft that editors know best.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match file {
        File::Pipeline => generator.into_root_schema_for::<PipelineFile>(),
        File::Package => generator.into_root_schema_for::<PackageFile>(),
        File::Step => generator.into_root_schema_for::<CaseFile>(),
        File::Stack => generator.into_root_schema_for::<StackFile>(),
    };
    console.emit(&json::document(schema.as_value()))
}
