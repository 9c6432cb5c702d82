//! The keys of a policy file, and what each may hold.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::value::{Source, Value};
use super::{Document, Subject, Test};
use crate::rule::path::PathPattern;
use crate::rule::{Scope, words};
use crate::text::{lookalike, shortened};
use crate::{Agent, Error, Places, Program, Rule, Verdict, agents};

const TOP: &[&str] = &[
    "version",
    "extends",
    "permissions",
    "limits",
    "env",
    "native",
    "undo",
    "programs",
    "agents",
    "test",
];
const PERMISSIONS: &[&str] = &["allow", "ask", "deny", "default", "unprotect"];
const LIMITS: &[&str] = &[
    "timeout",
    "memory",
    "processes",
    "written",
    "output_chars",
    "max_turns",
    "max_errors",
    "agent_depth",
    "parallel_agents",
    "tokens",
];
const ENV: &[&str] = &["pass", "set", "settable"];
const NATIVE: &[&str] = &["enabled", "loopback", "path"];
const UNDO: &[&str] = &["skip", "max_size"];
const PROGRAM: &[&str] = &["wasm", "sha256"];
const AGENT: &[&str] = &[
    "description",
    "prompt",
    "tools",
    "disallowed_tools",
    "model",
    "max_turns",
    "output_schema",
];
const TEST: &[&str] = &["call", "run", "files", "as", "expect"];

/// Each table's header, with its keys.
pub(crate) const TABLES: [(&str, &[&str]); 9] = [
    ("", TOP),
    ("[permissions]", PERMISSIONS),
    ("[limits]", LIMITS),
    ("[env]", ENV),
    ("[native]", NATIVE),
    ("[undo]", UNDO),
    ("[programs.NAME]", PROGRAM),
    ("[agents.NAME]", AGENT),
    ("[[test]]", TEST),
];

const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// A bound on the work that an untrusted file can add to each decision.
const MAX_UNTRUSTED_PATTERNS: usize = 1000;

pub(super) fn read(document: &mut Document, text: &str, places: &Places) -> Result<(), Error> {
    let source = Source::new(&document.name, text);
    let (root, fault) = source.parse();
    fault.map_or(Ok(()), Err)?;
    let root = source.root(&root);
    // Before the keys, which a later version may have more of.
    if let Some(version) = root
        .entries()?
        .iter()
        .find(|it| it.key == "version" && it.as_number() != Some(1))
    {
        return Err(version.expected("`1` in this version of Pinfold"));
    }
    for value in root.fields(TOP)? {
        match value.key {
            "extends" => {
                for item in value.list()? {
                    document
                        .extends
                        .push((item.text()?.trim().to_owned(), item.origin()));
                }
            }
            "permissions" => permissions(document, &value, places)?,
            "limits" => {
                for field in value.fields(LIMITS)? {
                    document.limits.insert(field.key.to_owned(), limit(&field)?);
                }
            }
            "env" => env(document, &value, places)?,
            "native" => native(document, &value, places)?,
            "undo" => undo(document, &value)?,
            "programs" => {
                for entry in value.entries()? {
                    document.programs.insert(
                        entry.key.to_owned(),
                        program(&entry, &document.folder, places)?,
                    );
                }
            }
            "agents" => {
                for entry in value.entries()? {
                    if document
                        .agents
                        .iter()
                        .any(|it| it.name.eq_ignore_ascii_case(entry.key))
                    {
                        return Err(entry.key_error(format!(
                            "the agent `{}` is defined twice; letter case does not count",
                            entry.key
                        )));
                    }
                    document.agents.push(agent(&entry, places)?);
                }
            }
            "test" => {
                document.tests = value
                    .list()?
                    .map(|entry| test(&entry))
                    .collect::<Result<_, _>>()?
            }
            _ => {}
        }
    }
    Ok(())
}

/// The deny rules that can be read from a file that nobody trusts, and its first fault.
pub(crate) fn deny_rules_alone(
    name: &str,
    text: &str,
    places: &Places,
) -> (Vec<Rule>, Option<Error>) {
    let source = Source::new(name, text);
    let (root, mut fault) = source.parse();
    let mut denies = Vec::new();
    let mut patterns = 0;
    let root = source.root(&root);
    let permissions = root
        .entries()
        .into_iter()
        .flatten()
        .find(|it| it.key == "permissions");
    let deny = permissions
        .iter()
        .flat_map(Value::entries)
        .flatten()
        .find(|it| it.key == "deny");
    for item in deny.iter().flat_map(Value::list).flatten() {
        let rule = rule(&item, Verdict::Deny, places);
        patterns += match rule.as_ref().map(|rule| &rule.scope) {
            Ok(Scope::Paths(list) | Scope::Exempt(list)) => {
                list.iter().map(|it| 1 + it.segments.len() / 8).sum()
            }
            Ok(Scope::Command(command)) => {
                let stars = command
                    .words
                    .iter()
                    .flatten()
                    .filter(|&&byte| byte == words::STAR);
                command.words.len() + stars.count()
            }
            _ => 1,
        };
        match rule {
            _ if patterns > MAX_UNTRUSTED_PATTERNS => {
                fault.get_or_insert(item.error(format!(
                    "it has more than {MAX_UNTRUSTED_PATTERNS} patterns"
                )));
                break;
            }
            Ok(rule) => denies.push(rule),
            Err(error) => drop(fault.get_or_insert(error)),
        }
    }
    let misspelt = || {
        root.fields(TOP)
            .err()
            .or_else(|| permissions?.fields(PERMISSIONS).err())
    };
    (
        denies,
        fault.or_else(misspelt).or_else(|| deny?.list().err()),
    )
}

fn rule(item: &Value, verdict: Verdict, places: &Places) -> Result<Rule, Error> {
    let text = item
        .as_text()
        .ok_or_else(|| item.expected("rules in quotes, such as \"Read(.env)\""))?;
    Rule::parse(text, verdict, item.origin(), places)
}

fn add_rules(
    rules: &mut Vec<Rule>,
    list: &Value,
    verdict: Verdict,
    places: &Places,
) -> Result<(), Error> {
    let items = list.list()?;
    rules.reserve_exact(items.size_hint().0);
    for item in items {
        rules.push(rule(&item, verdict, places)?);
    }
    Ok(())
}

fn permissions(document: &mut Document, table: &Value, places: &Places) -> Result<(), Error> {
    for field in table.fields(PERMISSIONS)? {
        match field.key {
            "allow" => add_rules(&mut document.rules, &field, Verdict::Allow, places)?,
            "ask" => add_rules(&mut document.rules, &field, Verdict::Ask, places)?,
            "deny" => add_rules(&mut document.rules, &field, Verdict::Deny, places)?,
            "default" => {
                document.default =
                    Some(field.choice(&[Verdict::Deny, Verdict::Ask], Verdict::name)?)
            }
            _ => {
                for item in field.list()? {
                    let text = item.text()?.trim();
                    if text.starts_with('!') || matches!(crate::rule::split(text), Ok((_, Some(_))))
                    {
                        return Err(item.expected("plain paths, such as \".vscode/\""));
                    }
                    let patterns =
                        PathPattern::parse(text, Verdict::Allow, places).map_err(|why| {
                            item.error(format!("bad path `{}`: {why}", shortened(text)))
                        })?;
                    document.unprotect.push((text.to_owned(), patterns));
                }
            }
        }
    }
    Ok(())
}

fn limit(field: &Value) -> Result<u64, Error> {
    let text = field.as_text().map(str::trim);
    if let Some(problem) = text.and_then(|text| text.chars().find_map(lookalike)) {
        return Err(field.error(format!("cannot read `{}`: {problem}", field.key)));
    }
    match field.key {
        "timeout" => text
            .and_then(|text| {
                humantime::parse_duration(text)
                    .or_else(|_| humantime::parse_duration(&text.to_lowercase()))
                    .ok()
            })
            .filter(|time| !time.is_zero() && *time <= MAX_TIMEOUT)
            .and_then(|time| u64::try_from(time.as_nanos()).ok())
            .ok_or_else(|| {
                field.expected(
                    "a time with its unit, such as \"120s\" or \"10m\", of at most a year",
                )
            }),
        "memory" | "written" | "max_size" => text
            .and_then(|text| {
                text.parse::<bytesize::ByteSize>()
                    .ok()
                    .map(|size| size.as_u64())
            })
            .or(field.as_number())
            .filter(|&size| (size > 0 || field.key != "memory") && size <= 1 << 60)
            .ok_or_else(|| field.expected("a size such as \"512MiB\" or \"4GiB\"")),
        "agent_depth" => field.number(0, 64),
        "tokens" => field.number(1, 1 << 60),
        _ => field.number(1, 1_000_000_000),
    }
}

fn variable(value: &Value, name: &str) -> Result<String, Error> {
    let name = name.trim();
    if words::is_variable(name.as_bytes()) {
        return Ok(name.to_owned());
    }
    let why = name.chars().find_map(lookalike);
    let why = why
        .as_deref()
        .unwrap_or("write each name in full, with letters, digits and `_`");
    // What follows a `=` may be a secret.
    let shown = name.split_inclusive('=').next().unwrap_or(name);
    Err(value.error(format!(
        "`{}` is not a variable's name; {why}",
        shortened(shown)
    )))
}

fn env(document: &mut Document, table: &Value, places: &Places) -> Result<(), Error> {
    let names = |list: &Value| {
        list.list()?
            .map(|item| variable(&item, item.text()?))
            .collect::<Result<Vec<_>, _>>()
    };
    for field in table.fields(ENV)? {
        match field.key {
            "pass" => document.env.pass = names(&field)?,
            "settable" => document.env.settable = names(&field)?,
            _ => {
                for entry in field.entries()? {
                    let text = Some(entry.text()?).filter(|text| !text.contains('\0'));
                    let text = text.ok_or_else(|| entry.error("a variable cannot hold a NUL"))?;
                    // Where there is no home, the text stays as a shell would leave it.
                    let value = places.expand_home(text).unwrap_or_else(|_| text.into());
                    document.env.set.push((
                        variable(&entry, entry.key)?,
                        value.to_string_lossy().into_owned(),
                    ));
                }
            }
        }
    }
    Ok(())
}

/// `text` as a path that stays below the folder that it starts from.
fn contained(text: &str) -> Option<PathBuf> {
    let names = Path::new(text)
        .components()
        .filter(|it| *it != Component::CurDir);
    names
        .map(|it| matches!(it, Component::Normal(_)).then_some(it))
        .collect()
}

fn native(document: &mut Document, table: &Value, places: &Places) -> Result<(), Error> {
    for field in table.fields(NATIVE)? {
        match field.key {
            "enabled" => document.native_enabled = Some(field.switch()?),
            "loopback" => document.native_loopback = Some(field.switch()?),
            _ => {
                for item in field.list()? {
                    let text = item.text()?.trim();
                    let folder =
                        contained(text).filter(|_| !text.starts_with('~') && !text.contains('\\'));
                    let folder = folder.ok_or_else(|| {
                        item.expected("folders in the workspace, such as \".venv/bin\"")
                    })?;
                    document.native_path.push(
                        places
                            .workspace
                            .components()
                            .chain(folder.components())
                            .collect(),
                    );
                }
            }
        }
    }
    Ok(())
}

fn undo(document: &mut Document, table: &Value) -> Result<(), Error> {
    for field in table.fields(UNDO)? {
        if field.key == "max_size" {
            document.undo_max_size = Some(limit(&field)?);
            continue;
        }
        for item in field.list()? {
            let name = item.text()?.trim().trim_end_matches('/');
            if name.is_empty() || name.contains(['/', '\\', '*']) {
                return Err(item.expected("names of folders, such as \"dist\" or \"!target\""));
            }
            document.undo_skip.push(name.to_owned());
        }
    }
    Ok(())
}

fn required<'a>(table: &Value, fields: &'a [Value<'a>], key: &str) -> Result<&'a Value<'a>, Error> {
    let found = fields.iter().find(|field| field.key == key);
    found.ok_or_else(|| table.error(format!("`{}` needs `{key}`", shortened(table.key))))
}

fn program(entry: &Value, folder: &Path, places: &Places) -> Result<Program, Error> {
    if entry.key.is_empty()
        || !entry
            .key
            .bytes()
            .all(|byte| agents::is_name_byte(byte) || byte == b'+')
    {
        return Err(entry.key_error(format!(
            "`{}` is not a command's name",
            shortened(entry.key)
        )));
    }
    let fields = entry.fields(PROGRAM)?;
    let (wasm, digest) = (
        required(entry, &fields, "wasm")?,
        required(entry, &fields, "sha256")?,
    );
    let digits: Option<Vec<u32>> = digest
        .text()?
        .trim()
        .chars()
        .map(|digit| digit.to_digit(16))
        .collect();
    let sha256 = digits
        .filter(|digits| digits.len() == 64)
        .and_then(|digits| {
            let bytes = digits
                .as_chunks()
                .0
                .iter()
                .map(|[high, low]| (high << 4 | low) as u8);
            bytes.collect::<Vec<u8>>().try_into().ok()
        });
    Ok(Program {
        wasm: folder.join(
            places
                .expand_home(wasm.text()?.trim())
                .map_err(|why| wasm.error(why))?,
        ),
        sha256: sha256
            .ok_or_else(|| digest.expected("the 64 hex digits that `sha256sum` prints"))?,
    })
}

fn agent(entry: &Value, places: &Places) -> Result<Agent, Error> {
    agents::check_name(entry.key).map_err(|why| entry.key_error(why))?;
    let mut agent = Agent {
        name: entry.key.to_owned(),
        description: String::new(),
        prompt: String::new(),
        tools: None,
        disallowed_tools: Vec::new(),
        model: None,
        max_turns: None,
        origin: entry.key_origin(),
        output_schema: None,
    };
    for field in entry.fields(AGENT)? {
        match field.key {
            "description" => field.text()?.clone_into(&mut agent.description),
            "prompt" => field.text()?.clone_into(&mut agent.prompt),
            "tools" => add_rules(
                agent.tools.insert(Vec::new()),
                &field,
                Verdict::Allow,
                places,
            )?,
            "disallowed_tools" => {
                add_rules(&mut agent.disallowed_tools, &field, Verdict::Deny, places)?
            }
            "model" => {
                let model = Some(field.text()?.trim());
                agent.model = model
                    .filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("inherit"))
                    .map(str::to_owned);
            }
            "max_turns" => agent.max_turns = u32::try_from(limit(&field)?).ok(),
            _ => {
                let schema = match field.as_text() {
                    Some(text) => serde_json::from_str(text).map_err(|error| {
                        field.error(format!("`output_schema` is not JSON: {error}"))
                    })?,
                    None => field.to_json()?,
                };
                if !schema.is_object() {
                    return Err(field.expected("a JSON Schema, as a table or as JSON text"));
                }
                agent.output_schema = Some(schema.to_string());
            }
        }
    }
    Ok(agent)
}

fn test(entry: &Value) -> Result<Test, Error> {
    let fields = entry.fields(TEST)?;
    let field = |key| fields.iter().find(|field| field.key == key);
    let (subject, origin) = match (field("call"), field("run"), field("files")) {
        (Some(call), None, None) => (Subject::Call(call.text()?.trim().to_owned()), call.origin()),
        (Some(_), None, Some(files)) => {
            return Err(files.key_error("`files` goes with `run`; a `call` touches no file"));
        }
        (None, Some(run), table) => {
            let mut files = Vec::new();
            for file in table.map(Value::entries).transpose()?.unwrap_or_default() {
                if contained(file.key).is_none_or(|path| path.as_os_str().is_empty()) {
                    return Err(file.key_error(format!(
                        "`{}` is not a path inside the workspace",
                        shortened(file.key)
                    )));
                }
                let contents = file.as_text().ok_or_else(|| {
                    file.key_error("a file's name and its contents both go in quotes, as in `\"a.txt\" = \"text\"`")
                })?;
                files.push((file.key.to_owned(), contents.to_owned()));
            }
            (
                Subject::Run {
                    script: run.text()?.to_owned(),
                    files,
                },
                run.origin(),
            )
        }
        _ => return Err(entry.error("a test needs either `call` or `run`")),
    };
    let verdicts = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
    Ok(Test {
        subject,
        agent: field("as")
            .map(|it| it.text().map(|name| name.trim().to_owned()))
            .transpose()?,
        expect: required(entry, &fields, "expect")?.choice(&verdicts, Verdict::name)?,
        origin,
    })
}
