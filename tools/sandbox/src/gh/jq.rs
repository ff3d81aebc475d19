//! The `--jq` option, on jaq.

use anyhow::anyhow;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::{Val, read};

/// One line for each result: strings bare, null empty, the rest as JSON.
pub fn filter(code: &str, json: &[u8]) -> anyhow::Result<String> {
    let input =
        read::parse_single(json).map_err(|error| anyhow!("the response is not JSON: {error}"))?;
    let invalid = || anyhow!("failed to parse jq expression: {code}");
    let arena = Arena::default();
    let loader = Loader::new(
        jaq_core::defs()
            .chain(jaq_std::defs())
            .chain(jaq_json::defs()),
    );
    let modules = loader
        .load(&arena, File { code, path: () })
        .map_err(|_| invalid())?;
    let functions = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs());
    let program = Compiler::default()
        .with_funs(functions)
        .compile(modules)
        .map_err(|_| invalid())?;
    let context = Ctx::<data::JustLut<Val>>::new(&program.lut, Vars::new([]));
    let mut lines = String::new();
    for result in program.id.run((context, input)) {
        let json = result
            .map_err(|error| anyhow!("jq: {error:?}"))?
            .to_string();
        if json != "null" {
            lines += &serde_json::from_str::<String>(&json).unwrap_or(json);
        }
        lines.push('\n');
    }
    Ok(lines)
}
