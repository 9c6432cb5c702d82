//! Finds private keys and credentials in a file's text. In doubt, a value is a credential.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

/// How the name of a setting that holds a credential ends.
const NAME: &str = r"(?:token|secret|password|passwd|passphrase|pwd|[_.-]pass|_pat|auth|authident|authorization|credentials?|(?:api|access|secret|private|signing|license|encryption|master|app|_)[-_.]?key|key[-_](?:data|base)|connection_?string|bundle_\w+__(?:com|org|net|io|dev))";

/// A value: in triple quotes, in quotes, as a YAML block, or to the line's end. Each has one group.
const VALUE: &str = r#"(?:"""((?s:.*?))"""|'''((?s:.*?))'''|"((?:\\.|[^"\\])*)"|'([^']*)'|([|>][-+]?\r?\n(?:[ \t]+\S+\r?(?:\n|$))+)|(\S(?:\\\r?\n|[^\r\n])*))"#;

/// The forms that a credential has in settings. Whichever group matches is the credential.
static CREDENTIAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compile(&[
        r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?s:.*?)(?:-----END[A-Z0-9 ]*-----|$))",
        &format!(r#"{NAME}["']?[ \t]*[=:][ \t]*{VALUE}"#),
        // Yarn's `"name" "value"`, an option in a list of arguments, XML's element, and NuGet's attribute.
        &format!(r#"{NAME}"?[ \t]+"([^"\r\n]*)""#),
        &format!(r#""--[\w-]*(?:{NAME}|key)",\s*"([^"]*)""#),
        &format!(r"<\w*{NAME}>([^<]*)</"),
        &format!(r#"{NAME}"\s+value="([^"]*)""#),
        r"(?m)^[ \t]*(?:--?)?(?:proxy-)?user[ \t]*=?[ \t]*(\S+:\S+)",
        r"\bhttps?://([^/\s@]+@)",
        r"://([^/\s@:]*:[^/\s@]+@)",
        r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[bp]-|sk-|sk_live_|npm_)[a-z0-9_-]{20,})",
    ])
});

/// A value that only says where the credential is, or that there is none.
static HARMLESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    const VARIABLE: &str = r"(?:\$\{[\w.:]+[?-]?\}|(?-i:\$[A-Z_]+|%[A-Z_]+%)|\{env:\w+\})";
    compile(&[
        &format!(r"^(?:bearer |[\w-]*:|{VARIABLE}:)?{VARIABLE}@?\s*$"),
        r"^(?:true|false|null|[{\[]|\{\}|\[\])?,?\s*$",
    ])
});

/// What may be published, in PEM's words.
const PUBLIC_LABELS: [&str; 7] = [
    "CERTIFICATE",
    "PUBLIC KEY",
    "PARAMETERS",
    "X509 CRL",
    "PKCS7",
    "SIGNATURE",
    "SIGNED MESSAGE",
];

/// Few files are searched, and they are short, so nothing is built to speed that up.
fn compile(patterns: &[&str]) -> Option<Regex> {
    let syntax = regex_automata::util::syntax::Config::new();
    Regex::builder()
        .syntax(syntax.case_insensitive(true).unicode(false).utf8(false))
        .configure(
            Regex::config()
                .dfa(false)
                .onepass(false)
                .auto_prefilter(false)
                .utf8_empty(false),
        )
        .build_many(patterns)
        .ok()
}

fn text(contents: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(contents).0
}

/// Where the credentials are. Should a pattern not compile, the whole text is one.
fn places(text: &str) -> Vec<Range<usize>> {
    let (Some(credential), Some(harmless)) = (&*CREDENTIAL, &*HARMLESS) else {
        return std::iter::once(0..text.len()).collect();
    };
    let (mut places, mut found, mut start) = (Vec::new(), credential.create_captures(), 0);
    loop {
        credential.captures(regex_automata::Input::new(text).range(start..), &mut found);
        let Some(value) = found.iter().skip(1).flatten().next() else {
            return places;
        };
        let written = text.as_bytes().get(value.range()).unwrap_or_default();
        // A table under such a name is searched for its own credentials.
        let is_table = written.starts_with(b"{\"") || written.starts_with(b"{ ");
        start = if is_table { value.start } else { value.end };
        if !is_table && !harmless.is_match(written) {
            places.push(value.range());
        }
    }
}

pub(super) fn has_credential(settings: &[u8]) -> bool {
    !places(&text(settings)).is_empty()
}

/// The settings with each credential made empty, which leaves them well-formed.
pub(super) fn remove(settings: &[u8]) -> String {
    let mut bytes = text(settings).into_owned().into_bytes();
    for place in places(&text(settings)).into_iter().rev() {
        // A YAML block takes its last line end with it.
        let line_end = bytes
            .get(place.clone())
            .is_some_and(|it| it.ends_with(b"\n"));
        bytes.splice(place, line_end.then_some(b'\n'));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The labels of the PEM blocks, such as `CERTIFICATE`.
fn labels(text: &str) -> impl Iterator<Item = &str> {
    let blocks = text.split("--BEGIN ").skip(1);
    blocks.map(|block| block.split(['-', '\n']).next().unwrap_or(block))
}

pub(super) fn has_private_key(contents: &[u8]) -> bool {
    let text = text(contents);
    labels(&text).any(|label| label.contains("PRIVATE KEY") || label.contains("Static key"))
        || text.starts_with("PuTTY-User-Key-File")
}

/// Whether it is empty, an SSH public key, or PEM blocks that are all public.
pub(super) fn is_public(contents: &[u8]) -> bool {
    let text = text(contents);
    let is_public = |label: &str| PUBLIC_LABELS.iter().any(|it| label.contains(it));
    match labels(&text).next() {
        Some(_) => labels(&text).all(is_public),
        None => text
            .lines()
            .all(|line| line.trim().is_empty() || line.starts_with("ssh-")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_rest_stays_well_formed() {
        for (settings, expected) in [
            (
                "a=1\r\n//r.test/:_authToken=X\r\nb=2\r\n",
                "a=1\r\n//r.test/:_authToken=\r\nb=2\r\n",
            ),
            ("\u{feff}; _auth = X", "; _auth = "),
            ("//r.test/:_password=\"X\"", "//r.test/:_password=\"\""),
            (
                "\"//r.test/:_authToken\" \"X\"",
                "\"//r.test/:_authToken\" \"\"",
            ),
            ("npmAuthIdent: me:X\n", "npmAuthIdent: \n"),
            (
                "[registry]\ntoken = \"X\" # mine\n",
                "[registry]\ntoken = \"\" # mine\n",
            ),
            (
                "r = { index = \"i\", token = 'X' }",
                "r = { index = \"i\", token = '' }",
            ),
            ("token = \"\"\"\nX\n\"\"\"\n", "token = \"\"\"\n\"\"\"\n"),
            (
                "password: |\n  X\n  X\nuser: me\n",
                "password: \nuser: me\n",
            ),
            ("storePassword=X\\\n  X\nb=1", "storePassword=\nb=1"),
            (
                "index-url = https://me:X@r.test/simple",
                "index-url = https://r.test/simple",
            ),
            ("registry=https://X@r.test/", "registry=https://r.test/"),
            ("DB=postgres://me:X@db/x", "DB=postgres://db/x"),
            (
                "{\"auth\":{\"password\":\"X\"},\"a\":1}",
                "{\"auth\":{\"password\":\"\"},\"a\":1}",
            ),
            ("[\"--api-key\", \"X\"]", "[\"--api-key\", \"\"]"),
            ("<password>X</password>", "<password></password>"),
            (
                "<add key=\"ClearTextPassword\" value=\"X\"/>",
                "<add key=\"ClearTextPassword\" value=\"\"/>",
            ),
            ("BUNDLE_GEMS__R__COM: \"me:X\"", "BUNDLE_GEMS__R__COM: \"\""),
            ("user = me:X", "user = "),
            ("_authToken=${TOKEN:-X}", "_authToken="),
        ] {
            assert!(has_credential(settings.as_bytes()), "{settings}");
            assert_eq!(remove(settings.as_bytes()), expected);
        }
        let wide: Vec<u8> = "\u{feff}_authToken=X"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(remove(&wide), "_authToken=");
    }

    #[test]
    fn settings_that_only_point_to_a_credential_hold_none() {
        for settings in [
            "save-exact=true\nalways-auth=true\n",
            "//r.test/:_authToken=${NPM_TOKEN}\r\n",
            "_authToken=\nregistry=https://r.test/@scope/\n",
            "npmAuthToken: \"${TOKEN-}\"",
            "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n",
            "index = \"ssh://git@r.test/index\"",
            "{\"Authorization\": \"Bearer ${TOKEN}\", \"max_tokens\": 5, \"auth\": {\n}}",
            "index-url = https://${USER}:${PASSWORD}@r.test/",
        ] {
            assert!(!has_credential(settings.as_bytes()), "{settings}");
        }
    }
}
