//! The user's git configuration, read once.

use super::encoding::split_nul_fields;

const FALSE_VALUES: [&str; 5] = ["false", "no", "off", "0", ""];

#[derive(Debug, Default)]
pub struct Config {
    /// Keys and values in git's order, so a later entry overrides an earlier one.
    entries: Vec<(String, String)>,
}

impl Config {
    /// Parses the output of `git config --list -z`. A key with no value is `true`.
    pub fn parse(listing: &[u8]) -> Self {
        let mut entries = Vec::new();
        for field in split_nul_fields(listing) {
            let entry = String::from_utf8_lossy(field);
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            entries.push((key.to_owned(), value.to_owned()));
        }
        Self { entries }
    }

    /// The section and the name in `key` must be lower case, as git lists them.
    pub fn get_value(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .entries
            .iter()
            .rfind(|(entry_key, _)| entry_key == key)?;
        Some(value)
    }

    pub fn is_true(&self, key: &str) -> bool {
        let Some(value) = self.get_value(key) else {
            return false;
        };
        !FALSE_VALUES
            .iter()
            .any(|false_value| value.eq_ignore_ascii_case(false_value))
    }

    /// Lists the keys and values whose key starts with one of `key_prefixes`.
    pub fn list_section_entries(
        &self,
        key_prefixes: &[&str],
    ) -> impl Iterator<Item = &(String, String)> {
        self.entries
            .iter()
            .filter(|(key, _)| key_prefixes.iter().any(|prefix| key.starts_with(prefix)))
    }

    pub fn list_remotes(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .list_subsection_values("remote.", ".url")
            .map(|(name, _)| name)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Lists the URL of `remote` as `insteadOf` rewrites it, if a rule matches, then as configured.
    pub fn list_remote_urls(&self, remote: &str) -> Vec<String> {
        let mut remote_urls = self.list_subsection_values("remote.", ".url");
        let Some((_, url)) = remote_urls.find(|(name, _)| *name == remote) else {
            return Vec::new();
        };
        let longest_rule = self
            .list_subsection_values("url.", ".insteadof")
            .filter(|(_, prefix)| url.starts_with(prefix))
            .max_by_key(|(_, prefix)| prefix.len());
        match longest_rule {
            Some((replacement, prefix)) => {
                vec![url.replacen(prefix, replacement, 1), url.to_owned()]
            }
            None => vec![url.to_owned()],
        }
    }

    /// Lists the subsection and the value of each key of the form `{prefix}SUBSECTION{suffix}`.
    fn list_subsection_values(
        &self,
        prefix: &str,
        suffix: &str,
    ) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().filter_map(move |(key, value)| {
            let subsection = key.strip_prefix(prefix)?.strip_suffix(suffix)?;
            Some((subsection, value.as_str()))
        })
    }
}
