//! Masks text that is shaped like a credential, before it is stored.
//!
//! This is a scanner rather than a regular expression because compiling one would cost more than the rest of a command.

const MASK: &str = "[masked]";

/// How the tokens for ahub's own API start.
pub const API_TOKEN_PREFIX: &str = "ahub_";

/// How well-known tokens start, and the least length of what follows.
const TOKEN_PREFIXES: [(&str, usize); 24] = [
    (API_TOKEN_PREFIX, 64),
    ("sk-", 20),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("whsec_", 16),
    ("ghp_", 20),
    ("gho_", 20),
    ("ghu_", 20),
    ("ghs_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxa-", 10),
    ("xapp-", 10),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("npm_", 30),
    ("pypi-", 30),
    ("hf_", 30),
    ("eyJ", 30),
];

/// How the name of a secret value ends, in lower case with `_` and `-` left out.
const SECRET_NAMES: [&str; 8] =
    ["password", "passwd", "secret", "token", "apikey", "secretkey", "accesskey", "privatekey"];

pub fn mask(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(is_word) {
        let (gap, from_word) = rest.split_at(start);
        let word = &from_word[..from_word.find(|c| !is_word(c)).unwrap_or(from_word.len())];
        // In JSON text a key can follow the two characters `\n`.
        let escape = usize::from(gap.ends_with('\\') && word.len() > 1 && word.starts_with(['n', 'r', 't']));
        let (kept, hidden) = find_secret(&word[escape..], &from_word[escape..]).unwrap_or((word.len() - escape, 0));
        masked.push_str(&rest[..start + escape + kept]);
        if hidden > 0 {
            masked.push_str(MASK);
        }
        rest = &from_word[escape + kept + hidden..];
    }
    masked + rest
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// For `text` that starts with `word`: how many bytes to keep, and how many after those to hide.
fn find_secret(word: &str, text: &str) -> Option<(usize, usize)> {
    let after = &text[word.len()..];
    if word == "-----BEGIN" {
        return private_key_len(text).map(|len| (0, len));
    }
    if is_token(word) {
        let is_part = |c| is_word(c) || (c == '.' && word.starts_with("eyJ"));
        return Some((0, leading(text, is_part).trim_end_matches('.').len()));
    }
    if let Some(address) = after.strip_prefix("://") {
        let authority = leading(address, |c| !c.is_whitespace() && c != '/');
        // In compact JSON, the next field follows with no space.
        let authority = authority.split("\",").next()?.split("\"}").next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        return Some((word.len() + "://".len() + user.len() + 1, password.len()));
    }
    let separator = leading(after, |c| matches!(c, ' ' | '"' | '\'' | '=' | ':' | '\\'));
    let is_bearer = word == "Bearer" && separator == " ";
    if !(is_bearer || (separator.contains(['=', ':']) && is_secret_name(word))) {
        return None;
    }
    let value = leading(&after[separator.len()..], |c| !c.is_whitespace() && !"\"'\\,;:()<>[]{}".contains(c));
    // Code such as `token = next_token` names no secret.
    let looks_random = value.len() >= 8 && value.contains(|c: char| c.is_ascii_digit());
    looks_random.then_some((word.len() + separator.len(), value.len()))
}

fn is_token(word: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|&(prefix, least)| {
        // A branch such as `sk-learn-integration-notes` is words; a key has a long unbroken run, or is not lower case.
        let looks_random = |rest: &str| {
            rest.split(['-', '_']).any(|run| run.len() >= 16) || rest.contains(|c: char| c.is_ascii_digit())
        };
        word.strip_prefix(prefix).is_some_and(|rest| rest.len() >= least && looks_random(rest))
    })
}

fn is_secret_name(word: &str) -> bool {
    let name = word.replace(['_', '-'], "").to_ascii_lowercase();
    SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
}

/// The length of a PEM private key, or of all the text if its end was cut off.
fn private_key_len(text: &str) -> Option<usize> {
    const FENCE: &str = "-----";
    let label = leading(&text[FENCE.len()..], |c| c != '-');
    label.contains("PRIVATE KEY").then(|| {
        let last_line = text.find("-----END").map(|at| at + FENCE.len());
        last_line.and_then(|at| Some(at + text[at..].find(FENCE)? + FENCE.len())).unwrap_or(text.len())
    })
}

fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::mask;

    /// Put together at run time, so that scanners of this repository find nothing.
    fn made_up(prefix: &str) -> String {
        format!("{prefix}{}", "a1B2c3D4".repeat(5))
    }

    #[test]
    fn tokens_are_masked_in_prose_and_in_json() {
        for prefix in ["sk-ant-api03-", "ghp_", "AKIA", "xoxb-", "AIza"] {
            let key = made_up(prefix);
            assert_eq!(mask(&format!("use {key}.")), "use [masked].");
            assert_eq!(mask(&format!(r#"{{"note":"key:\n{key}"}}"#)), r#"{"note":"key:\n[masked]"}"#);
        }
        assert_eq!(mask(&format!("{0}.{0}.sig. Done", made_up("eyJ"))), "[masked]. Done");
    }

    #[test]
    fn named_values_urls_and_private_keys_are_masked() {
        assert_eq!(mask("DB_PASSWORD=hunter2hunter2 next"), "DB_PASSWORD=[masked] next");
        assert_eq!(mask(r#"{"apiKey": "abcd1234efgh"}"#), r#"{"apiKey": "[masked]"}"#);
        assert_eq!(mask("Authorization: Bearer abcd1234efgh"), "Authorization: Bearer [masked]");
        assert_eq!(mask("postgres://app:p@ss@db/x"), "postgres://app:[masked]@db/x");
        assert_eq!(mask(r#"postgres://app:"pass"@db"#), "postgres://app:[masked]@db");
        let label = "RSA PRIVATE KEY";
        assert_eq!(mask(&format!("a\n-----BEGIN {label}-----\nxx\n-----END {label}-----\nb")), "a\n[masked]\nb");
        assert_eq!(mask(&format!("-----BEGIN {label}-----\ncut off")), "[masked]");
    }

    #[test]
    fn ordinary_text_is_untouched() {
        for text in [
            "let token = next_token(); // naïve",
            "task-list-and-other-long-hyphenated-words sk-learn-integration-notes-draft",
            "https://example.com:8080/a@b git@example.com:team/repo.git",
            "commit 9eef0eb88c36a25935f624b3317b40d9f8fbf57c \\n \\t\\",
            "-----BEGIN CERTIFICATE-----",
            r#"{"url":"http://localhost:8080","email":"a@example.com"}"#,
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
