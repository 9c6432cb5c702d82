//! `id`, `whoami`, `uname` and `nproc`.

use toolbox_common::{Args, Failure, Result, Stdout, Tool, parse_count};
use toolbox_sys::{Identity, env_var, group_name, user_name};

pub const ID: Tool = Tool::new("id", id, "[-u | -g | -G] [-nr]");
pub const WHOAMI: Tool = Tool::new("whoami", whoami, "");
pub const UNAME: Tool = Tool::new("uname", uname, "[-aimnoprsv]");
pub const NPROC: Tool = Tool::new("nproc", nproc, "[--all] [--ignore=COUNT]");

fn id(args: Args) -> Result<u8> {
    let parsed = args.parse("a g|group G|groups n|name r|real u|user")?;
    if !parsed.operands.is_empty() {
        return Err(Failure::unsupported("looking up a user"));
    } else if ["u", "g", "G"]
        .into_iter()
        .filter(|key| parsed.has(key))
        .count()
        > 1
    {
        return Err(Failure::new(
            "cannot print \"only\" of more than one choice",
        ));
    }
    let (identity, choice) = (Identity::current()?, parsed.last_of(&["u", "g", "G"]));
    let show = |id: u32, name: Option<String>| match name {
        Some(name) if choice.is_none() => format!("{id}({name})"),
        Some(name) if parsed.has("n") => name,
        _ => id.to_string(),
    };
    let user = show(identity.user, user_name(identity.user));
    let groups: Vec<_> = identity
        .groups
        .iter()
        .map(|&id| show(id, group_name(id)))
        .collect();
    let group = groups.first().cloned().unwrap_or_default();
    let line = match choice {
        Some("u") => user,
        Some("g") => group,
        Some(_) => groups.join(" "),
        None if parsed.last_of(&["n", "r"]).is_some() => {
            return Err(Failure::new(
                "cannot print only names or real IDs in default format",
            ));
        }
        None => format!("uid={user} gid={group} groups={}", groups.join(",")),
    };
    Stdout.line(line.as_bytes(), b'\n');
    Ok(0)
}

fn whoami(args: Args) -> Result<u8> {
    args.parse("")?.expect_operands(0, 0)?;
    let user = Identity::current()?.user;
    let name = user_name(user)
        .ok_or_else(|| Failure::new(format!("cannot find name for user ID {user}")))?;
    Stdout.line(name.as_bytes(), b'\n');
    Ok(0)
}

fn uname(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "a|all s|kernel-name n|nodename r|kernel-release v|kernel-version m|machine p|processor \
         i|hardware-platform o|operating-system",
    )?;
    parsed.expect_operands(0, 0)?;
    let identity = Identity::current()?;
    let system = identity.system.as_str();
    let items = [
        ("s", system),
        ("n", "pinfold"),
        ("r", &identity.release),
        ("v", &identity.version),
        ("m", &identity.machine),
        ("p", "unknown"),
        ("i", "unknown"),
        (
            "o",
            if system == "Linux" {
                "GNU/Linux"
            } else {
                system
            },
        ),
    ];
    let is_wanted = |(key, text): &(&str, &str)| match parsed.has("a") {
        true => *text != "unknown",
        false => parsed.has(key) || *key == "s" && parsed.options.is_empty(),
    };
    let shown: Vec<_> = items
        .into_iter()
        .filter(is_wanted)
        .map(|(_, text)| text)
        .collect();
    Stdout.line(shown.join(" ").as_bytes(), b'\n');
    Ok(0)
}

fn nproc(args: Args) -> Result<u8> {
    let parsed = args.parse("all ignore=")?;
    parsed.expect_operands(0, 0)?;
    let ignored = crate::count(&parsed, "ignore", "number", 0)?.unwrap_or(0);
    let setting =
        |name| parse_count(&env_var(name)?).filter(|count| *count > 0 && !parsed.has("all"));
    let count = setting("OMP_NUM_THREADS").unwrap_or(Identity::current()?.processors.into());
    let count = count.min(setting("OMP_THREAD_LIMIT").unwrap_or(u64::MAX));
    Stdout.print(format_args!("{}\n", count.saturating_sub(ignored).max(1)));
    Ok(0)
}
