//! Files that are not protected, but that something outside the sandbox runs once a person builds, tests or pushes.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

/// A pattern that matches at any depth, and the reason. The first match counts.
#[rustfmt::skip]
const RUNS_LATER: &[(&str, &str)] = &[
    ("node_modules/**", "an installed package, which the project loads"),
    ("{site-packages,.venv/bin,venv/bin}/**", "part of a Python environment, which the project loads"),
    ("__pycache__/**", "Python loads it in place of the source"),
    ("{.github,.gitea,.forgejo}/workflows/**", "CI runs it, with the repository's secrets"),
    ("{.github/actions/**,action.yml,action.yaml}", "CI runs it as an action"),
    ("{.gitlab-ci.yml,.gitlab/ci/**,.circleci/**,.buildkite/**,.woodpecker/**,.woodpecker.yml,.drone.yml}", "CI runs it"),
    ("{Jenkinsfile*,azure-pipelines*.yml,bitbucket-pipelines.yml,.travis.yml,appveyor.yml,cloudbuild.yaml,buildspec.yml}", "CI runs it"),
    ("package.json", "npm runs its scripts, some of them at install"),
    ("{.npmrc,.yarnrc,.yarnrc.yml,.pnpmfile.cjs,.yarn/{releases,plugins}/**,bunfig.toml,binding.gyp}", "it chooses what a package manager runs"),
    ("{*.config.{js,cjs,mjs,ts,cts,mts},.*rc.{js,cjs,mjs},gulpfile.*,Gruntfile.*}", "build, test and lint tools run it"),
    ("{package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-lock.yaml,bun.lock,Cargo.lock,uv.lock,poetry.lock,Gemfile.lock,composer.lock}", "it chooses the code that the next install fetches"),
    ("{requirements*.txt,Pipfile,go.mod,deno.json}", "it chooses the code that the next install fetches"),
    ("{Makefile,makefile,GNUmakefile,Makefile.am,*.mk}", "make runs it"),
    ("{justfile,Justfile,.justfile,Taskfile.yml,Taskfile.yaml,Rakefile,*.rake,Procfile}", "a task runner runs it"),
    ("{CMakeLists.txt,*.cmake,meson.build,configure,configure.ac,SConstruct,BUILD.bazel,MODULE.bazel,*.bzl,.bazelrc,build.zig}", "the next build runs it"),
    ("{build.rs,Cargo.toml,.cargo/config,.cargo/config.toml}", "it chooses what cargo runs at the next build"),
    ("{setup.py,setup.cfg,pyproject.toml}", "pip runs it, or the code that it names, at install"),
    ("{conftest.py,tox.ini,noxfile.py}", "the test runner runs it"),
    ("{*.pth,sitecustomize.py,usercustomize.py}", "Python runs it at every start"),
    ("{*.gradle,*.gradle.kts,gradlew,gradle/wrapper/**,pom.xml,mvnw,.mvn/**,build.sbt}", "the next build runs it"),
    ("{*.csproj,*.fsproj,*.targets,Directory.Build.props}", "MSBuild runs it"),
    ("{Gemfile,*.gemspec,Podfile,Package.swift,mix.exs,composer.json}", "the package manager runs it"),
    ("{Dockerfile*,*.Dockerfile,Containerfile,compose*.{yml,yaml},docker-compose*.{yml,yaml},Vagrantfile,.devcontainer/**}", "it is run to build or start a container"),
    ("{*.tf,terragrunt.hcl,Pulumi.yaml,serverless.yml,netlify.toml,vercel.json}", "a deployment runs it, with its credentials"),
    ("{flake.nix,shell.nix,default.nix}", "Nix runs it"),
    ("{.pre-commit-config.yaml,lefthook.yml,.husky/**,.githooks/**,.lintstagedrc*}", "git's hooks run it, once they are installed"),
    ("{.gitattributes,.gitmodules}", "it chooses git's filters or what git fetches"),
    ("*.{sh,bash,zsh,ps1,bat,cmd}", "it is a script"),
];

static PATTERNS: LazyLock<Option<GlobSet>> = LazyLock::new(|| {
    let glob = |(pattern, _): &(&str, _)| {
        GlobBuilder::new(&format!("**/{pattern}"))
            .literal_separator(true)
            .build()
            .ok()
    };
    GlobSet::new(RUNS_LATER.iter().map(glob).collect::<Option<Vec<_>>>()?).ok()
});

/// Why a file runs later, if it is known to.
pub(super) fn reason(path: &Path) -> Option<&'static str> {
    let first = PATTERNS.as_ref()?.matches(path).into_iter().min()?;
    RUNS_LATER.get(first).map(|(_, why)| *why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_at_any_depth_and_no_more() {
        for path in [
            "Makefile",
            "a/b/rules.mk",
            ".github/workflows/ci.yml",
            "web/vite.config.ts",
            "x/.cargo/config.toml",
        ] {
            assert!(reason(path.as_ref()).is_some(), "{path}");
        }
        for path in [
            "src/main.rs",
            "Makefile.md",
            ".github/CODEOWNERS",
            "docs/package.json.md",
            "Dockerfiles/README",
        ] {
            assert_eq!(reason(path.as_ref()), None, "{path}");
        }
    }
}
