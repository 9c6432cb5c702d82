//! Takes credentials out of settings. Where in doubt, a setting is left out.

use bstr::ByteSlice;

use super::Setting;

/// A name or comment that holds one of these words is about a credential.
const WORDS: [&str; 8] = [
    "token",
    "secret",
    "password",
    "passwd",
    "extraheader",
    "authorization",
    "apikey",
    "api-key",
];

/// So is a setting with one of these names.
const NAMES: [&str; 8] = [
    "key",
    "accesskey",
    "privatekey",
    "auth",
    "oauth",
    "pat",
    "pwd",
    "cookie",
];

/// The setting without its credential, or nothing if it is one.
pub(super) fn strip(setting: &Setting) -> Option<Setting> {
    let (section, name) = (setting.section.0.as_str(), setting.name.as_str());
    // The agent's own prose, and names of branches, may well speak of tokens.
    let is_address = name.ends_with("url") && setting.text().contains_str("://");
    let is_prose = !is_address
        && (matches!(section, "branch" | "user" | "submodule" | "remote") || setting.is_include());
    let value = setting.value.as_deref().map(|value| {
        let mut value = without_logins(value);
        match value.rfind_byte(b'@') {
            // A proxy needs no scheme.
            Some(at) if name == "proxy" && !value.contains_str("://") => drop(value.drain(..=at)),
            _ if is_address => value.truncate(value.find_byte(b'?').unwrap_or(value.len())),
            _ => {}
        }
        value
    });
    let is_credential = section == "credential"
        || WORDS.iter().any(|it| name.contains(it))
        || NAMES.contains(&name)
        || name.ends_with("pass")
        || (!is_prose && value.as_deref().is_some_and(has_secret));
    let subsection = setting.section.1.as_deref();
    let is_in_header = subsection.is_some_and(|it| without_logins(it) != it);
    (!is_credential && !is_in_header).then(|| Setting {
        value,
        ..setting.clone()
    })
}

/// Whether free text may hold one.
pub(super) fn may_be_in(text: &[u8]) -> bool {
    let lower = text.to_ascii_lowercase();
    without_logins(text) != text
        || has_secret(text)
        || WORDS.iter().any(|it| lower.contains_str(it))
}

/// As in `!TOKEN=abc tool`, `Authorization: abc`, or a token of a well-known service.
fn has_secret(value: &[u8]) -> bool {
    let (lower, text) = (value.to_ascii_lowercase(), value.to_str_lossy());
    let is_assigned = |word: &&str| {
        (lower.find_iter(word)).any(|at| matches!(lower.get(at + word.len()), Some(b'=' | b':')))
    };
    WORDS.iter().any(is_assigned) || pinfold_policy::blanked(&*text) != text
}

/// Drops `user:password@` from each address. Over HTTP, a user's name alone can be a token.
pub(crate) fn without_logins(text: &[u8]) -> Vec<u8> {
    let mut parts = text.split_str("://");
    let mut clean = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let authority = part
            .split(|it| b"/ \t\n".contains(it))
            .next()
            .unwrap_or_default();
        let is_ssh = clean.ends_with(b"ssh");
        let login = authority.rfind_byte(b'@');
        let login = login.filter(|&at| !is_ssh || authority.iter().take(at).any(|it| *it == b':'));
        clean.extend(b"://");
        clean.extend(part.iter().skip(login.map_or(0, |at| at + 1)));
    }
    clean
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, render};

    #[test]
    fn credentials_go_and_the_rest_stays() {
        for text in [
            "[remote \"o\"]\nurl = https://MARK@h/r",
            "[remote \"o\"]\npushurl = ssh://u:MARK@h/r",
            "[http \"https://h/\"]\nextraHeader = X: MARK",
            "[http]\nproxy = http://u:MARK@h:1",
            "[url \"https://u:MARK@h/\"]\ninsteadOf = x",
            "[credential]\nhelper = !echo MARK",
            "[http]\nproxy = u:MARK@h:1",
            "[remote \"o\"]\nproxy = u:MARK@h",
            "[remote \"o\"]\nurl = https://h/r?access_token=MARK",
            "[remote \"o\"]\nurl = https://h/ghp_MARKa1B2a1B2a1B2a1B2a1B2/r",
            "[openai \"api\"]\nkey = MARK",
            "[github]\npat = MARK",
            "[sendemail]\nsmtpPass = MARK",
            "[github]\ntoken = MARK",
            "[alias]\nx = !GH_TOKEN=MARK gh",
            "[core]\n# url = https://u:MARK@h/r",
        ] {
            let config = Config::parse(text.as_bytes()).unwrap();
            let shown = String::from_utf8(render(&config.shown())).unwrap();
            assert!(
                config.has_credentials() && !shown.contains("MARK"),
                "{text}"
            );
        }
        let plain = "[remote \"o\"]\nurl = ssh://git@h/r\nurl = git@h:r\nurl = https://h/a@b\n[branch \"token\"]\nmerge = refs/heads/token";
        assert!(!Config::parse(plain.as_bytes()).unwrap().has_credentials());
    }
}
