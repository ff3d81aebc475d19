//! Expands the `aliases` of gh's `config.yml`. Placeholders and shell aliases are not supported.

use std::path::PathBuf;

use yaml_rust2::YamlLoader;

pub fn expand_alias(args: &[String]) -> Vec<String> {
    match args.split_first() {
        Some((name, remaining_args))
            if name != "api"
                && let Some(expansion) = find_expansion(name) =>
        {
            [&expansion, remaining_args].concat()
        }
        _ => args.to_vec(),
    }
}

fn find_expansion(name: &str) -> Option<Vec<String>> {
    let config_path = PathBuf::from(std::env::var_os("GH_CONFIG_DIR")?).join("config.yml");
    let documents = YamlLoader::load_from_str(&std::fs::read_to_string(config_path).ok()?).ok()?;
    shlex::split(documents.first()?["aliases"][name].as_str()?)
}
