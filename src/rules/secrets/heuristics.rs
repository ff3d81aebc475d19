//! Distinguishes credentials from placeholders, identifiers and ordinary words.

/// Redacting a shorter value would remove ordinary text.
const MIN_CREDENTIAL_LENGTH: usize = 10;
const CREDENTIAL_NAME_SUFFIXES: [&str; 16] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "_PASS",
    "_PAT",
    "APIKEY",
    "API_KEY",
    "ACCESS_KEY",
    "SECRET_KEY",
    "PRIVATE_KEY",
    "SIGNING_KEY",
    "ENCRYPTION_KEY",
    "MASTER_KEY",
    "LICENSE_KEY",
];
/// Keys that are not secret, although their values may be hashes.
const IDENTIFIER_NAME_SUFFIXES: [&str; 6] = [
    "PUBLIC_KEY",
    "PUBLISHABLE_KEY",
    "CACHE_KEY",
    "PROJECT_KEY",
    "PARTITION_KEY",
    "IDEMPOTENCY_KEY",
];
/// After a credential's name, these words name one of its properties, as in `TOKEN_HEADER`.
const PROPERTY_WORDS: [&str; 27] = [
    "URL",
    "URI",
    "ENDPOINT",
    "HOST",
    "FILE",
    "PATH",
    "DIR",
    "NAME",
    "ID",
    "ARN",
    "TYPE",
    "HEADER",
    "PREFIX",
    "TTL",
    "TIMEOUT",
    "EXPIRY",
    "EXPIRES",
    "EXPIRATION",
    "LIFETIME",
    "ISSUER",
    "AUDIENCE",
    "ALGORITHM",
    "REGION",
    "VERSION",
    "USER",
    "USERNAME",
    "EMAIL",
];
const PLACEHOLDER_SUBSTRINGS: [&str; 11] = [
    "change-me",
    "change_me",
    "replace-me",
    "replace_me",
    "example",
    "placeholder",
    "redacted",
    "your_",
    "your-",
    "xxxxxxxx",
    "0000000000",
];
const PLACEHOLDER_PASSWORDS: [&str; 8] = [
    "password", "passwd", "pass", "pwd", "secret", "token", "changeme", "xxx",
];

/// Whether the environment variable `name` with `value` is a credential.
pub fn is_credential_variable(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    if value.len() < MIN_CREDENTIAL_LENGTH || is_file_path(value) {
        return false;
    }
    has_suffix(&CREDENTIAL_NAME_SUFFIXES)
        || (name.ends_with("_KEY")
            && !has_suffix(&IDENTIFIER_NAME_SUFFIXES)
            && is_random(value.as_bytes()))
}

/// Lists the credentials that `text` assigns in lines such as `NAME=value` and `"name": "value",`, and the passwords of
/// its URLs.
pub fn list_assigned_credentials(text: &str) -> impl Iterator<Item = &str> {
    let is_delimiter = |character: char| character.is_whitespace() || "\"',".contains(character);
    let assigned_values = text.lines().filter_map(move |line| {
        let (name, value) = line.split_once(['=', ':'])?;
        let (value, _comment) = value.split_once(" #").unwrap_or((value, ""));
        let value = value.trim_matches(is_delimiter);
        let is_credential = is_credential_variable(name.trim_matches(is_delimiter), value);
        (is_credential && !is_placeholder_password(value.as_bytes())).then_some(value)
    });
    assigned_values.chain(list_embedded_credentials(text))
}

/// Whether `text` assigns a distinctive password, also in a call such as `define('DB_PASSWORD', 'value')`.
pub fn has_distinctive_credential(text: &str) -> bool {
    let assignments = text.replace("',", "'=").replace("\",", "\"=");
    list_assigned_credentials(text)
        .chain(list_embedded_credentials(&assignments))
        .any(|value| is_distinctive_password(value) && !value.contains(['(', ' ']))
}

/// Lists the passwords of URLs, and the credentials of pairs in connection strings, queries and one-line JSON.
fn list_embedded_credentials(text: &str) -> impl Iterator<Item = &str> {
    let fields = text.split(['\n', ';', '&', '?', ',', '{', '}']);
    let values = fields.flat_map(|field| {
        field
            .match_indices(['=', ':'])
            .filter_map(move |(offset, _)| {
                let name = field[..offset].trim_end_matches([' ', '"', '\'']);
                let name = name.rsplit([' ', '"', '\'', '=', ':']).next()?;
                let value = field[offset + 1..].trim_start_matches([' ', '\t', '"', '\'']);
                let value = value.split([' ', '\t', '\r', '"', '\'']).next()?;
                is_qualified_credential(name, value).then_some(value)
            })
    });
    values.chain(list_url_passwords(text))
}

/// Whether `name` is that of a credential, with any qualifier as in `DB_PASSWORD_PROD`, and `value` is distinctive.
fn is_qualified_credential(name: &str, value: &str) -> bool {
    if !is_distinctive_password(value)
        || value.contains("://")
        || value.contains(['(', '$']) && !is_random(value.as_bytes())
    {
        return false;
    }
    let name = name.to_ascii_uppercase().replace(['-', '.'], "_");
    let mut words: Vec<_> = name
        .split('_')
        .map(|word| if word == "PWD" { "PASSWORD" } else { word })
        .collect();
    while let Some(word) = words.last()
        && !PROPERTY_WORDS.contains(word)
    {
        if is_credential_variable(
            words
                .join("_")
                .trim_end_matches(|character: char| character.is_ascii_digit()),
            value,
        ) {
            return true;
        }
        words.pop();
    }
    false
}

/// Whether `text` is a sample of `NAME=value` lines: it has a placeholder, and otherwise only short plain settings.
pub fn has_only_placeholders(text: &str) -> bool {
    let mut has_placeholder = false;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let Some((name, value)) = line.split_once('=') else {
            if line.starts_with('#') {
                continue;
            }
            return false;
        };
        let value = value.trim_matches([' ', '"', '\'']);
        let is_word = value
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
        let is_placeholder = is_word && is_placeholder_password(value.as_bytes());
        let has_credential_name = ["PASS", "PWD", "SECRET", "TOKEN", "KEY", "PIN"]
            .iter()
            .any(|word| name.to_ascii_uppercase().contains(word));
        let is_setting = (is_word || value.parse::<u16>().is_ok())
            && !has_credential_name
            && !is_distinctive_password(value);
        if !is_placeholder && !is_setting {
            return false;
        }
        has_placeholder |= is_placeholder;
    }
    has_placeholder
}

/// Lists the parts of the environment variable `name` with `value` that no published line may contain.
pub fn list_variable_credentials<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> {
    // The shell sets these to directories. In any other name, `PWD` abbreviates "password".
    let value = if matches!(name, "PWD" | "OLDPWD") {
        ""
    } else {
        value
    };
    let is_credential = (is_credential_variable(name, value) && is_distinctive_password(value))
        || is_qualified_credential(name, value);
    let whole_value = (is_credential && !value.contains('\n')).then_some(value);
    whole_value
        .into_iter()
        .chain(list_embedded_credentials(value))
}

fn list_url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|suffix| {
        let authority = suffix.split(['/', '"', '\'', ' ', '\r', '\n']).next()?;
        let (userinfo, _host) = authority.rsplit_once('@')?;
        let (_user_name, password) = userinfo.split_once(':')?;
        is_distinctive_password(password).then_some(password)
    })
}

/// A password such as `development` or `local_db_user` also occurs in ordinary text.
pub fn is_distinctive_password(password: &str) -> bool {
    const MIN_PASSPHRASE_LENGTH: usize = 20;
    let is_identifier = password
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    password.len() >= MIN_CREDENTIAL_LENGTH
        && !is_placeholder_password(password.as_bytes())
        && (!is_identifier
            || password.len() >= MIN_PASSPHRASE_LENGTH
            || is_random(password.as_bytes()))
}

/// A base64 value can start with `/` too.
fn is_file_path(value: &str) -> bool {
    let is_base64 = value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    ["/", "./", "~/"]
        .iter()
        .any(|prefix| value.starts_with(prefix))
        && !(is_base64 && is_random(value.as_bytes()))
}

/// Whether `token` has a credential's format but is written as an example.
pub(super) fn is_placeholder(token: &[u8]) -> bool {
    let token = String::from_utf8_lossy(token).to_ascii_lowercase();
    PLACEHOLDER_SUBSTRINGS
        .iter()
        .any(|substring| token.contains(substring))
}

/// Whether `password` is a variable reference, a template field or an example.
pub(super) fn is_placeholder_password(password: &[u8]) -> bool {
    let text = String::from_utf8_lossy(password).to_ascii_lowercase();
    let is_template_field = text.starts_with(['$', '<', '{', '[', '#']) && !is_random(password);
    is_template_field
        || text == "%s"
        || text.bytes().all(|byte| b"*.".contains(&byte))
        || PLACEHOLDER_PASSWORDS.contains(&text.as_str())
        || is_placeholder(password)
}

/// Whether `value` looks generated. Random text changes between digits, lowercase and uppercase at about two
/// positions in five, and an identifier only between its words.
pub(super) fn is_random(value: &[u8]) -> bool {
    const MIN_TRANSITION_COUNT: usize = 4;
    const MAX_BYTES_PER_TRANSITION: usize = 5;
    let transition_count = value
        .array_windows()
        .filter(|[left, right]| left.is_ascii_alphanumeric() && right.is_ascii_alphanumeric())
        .filter(|[left, right]| {
            left.is_ascii_digit() != right.is_ascii_digit()
                || (left.is_ascii_lowercase() && right.is_ascii_uppercase())
        })
        .count();
    transition_count >= MIN_TRANSITION_COUNT.max(value.len() / MAX_BYTES_PER_TRANSITION)
}

/// Returns the Shannon entropy of `value` in bits per byte.
pub(super) fn compute_entropy(value: &[u8]) -> f64 {
    let mut byte_counts = [0_u32; 256];
    for &byte in value {
        byte_counts[usize::from(byte)] += 1;
    }
    byte_counts
        .into_iter()
        .filter(|&count| count > 0)
        .map(|count| f64::from(count) / value.len() as f64)
        .map(|probability| -probability * probability.log2())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::{has_only_placeholders, list_assigned_credentials};

    #[test]
    fn credentials_are_found_under_qualified_names_and_inside_values() {
        let value = "Wq7zLp29xKd4e";
        for (template, expected) in [
            ("DB_PASSWORD_PROD=%", true),
            ("SECRET_KEY_BASE=%", true),
            ("export API_KEY_2='%'", true),
            ("DB_PWD=%\r\n", true),
            ("CONN=Server=db;User Id=sa;Password=%;", true),
            ("DB=jdbc:mysql://h/db?user=a&password=%", true),
            (r#"{"user": "a", "password": "%"}"#, true),
            ("TOKEN_HEADER=%", false),
            ("ACCESS_KEY_ID=%", false),
            ("BUILD=%", false),
        ] {
            let text = template.replace('%', value);
            assert_eq!(
                list_assigned_credentials(&text).any(|found| found == value),
                expected,
                "{template}"
            );
        }
    }

    #[test]
    fn a_sample_has_no_value_that_may_be_private() {
        assert!(has_only_placeholders(
            "# Sample\nJWT_SECRET=change-me-in-production\nPORT=80\n"
        ));
        assert!(!has_only_placeholders(
            "JWT_SECRET=change-me\nDB_PASSWORD=hunter\n"
        ));
        assert!(!has_only_placeholders(
            "JWT_SECRET=change-me\nHOST=db.internal\n"
        ));
    }
}
