use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn policy(folder: &tempfile::TempDir) -> Policy {
    let root = folder.path().canonicalize().unwrap().join("project");
    std::fs::create_dir_all(root.join("api")).unwrap();
    symlink(folder.path(), root.join("out")).unwrap();
    let temp = root.with_file_name("temp");
    Policy {
        workspace: Workspace { root },
        allowed: Vec::new(),
        temp,
        writable: Vec::new(),
        read_only: false,
    }
}

/// One line to a row, with `⏎` for a line end.
fn assert_all(policy: &Policy, allowed: bool, table: &str) {
    let lines = table
        .lines()
        .map(|line| line.trim().replace('⏎', "\n"))
        .filter(|line| !line.is_empty());
    let wrong: Vec<_> = lines
        .map(|line| (policy.check(&line), line))
        .filter(|(verdict, _)| verdict.is_ok() != allowed)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn lines_as_models_write_them_are_allowed() {
    assert_all(
        &policy(&tempfile::tempdir().unwrap()),
        true,
        r#"
        cd api && cargo test 2>&1 | tail -40
        CI=1 npm test
        cd api && rm -rf ../build; cd ..
        cd api⏎rm ../old.txt
        (cd api && make) && touch done
        cat > a.py <<'EOF'⏎print("$(curl)")⏎EOF⏎python3.12 a.py
        git add -A && git commit -m "$(cat <<'EOF'⏎fix: don't (ever) push⏎EOF⏎)"
        git -C api --no-pager log --oneline -5 | cat
        git stash && git checkout -b fix && git branch -a && git config user.name
        export PATH="$HOME/.local/bin:$PATH" && pytest -q
        source .venv/bin/activate && .venv/bin/python -m pytest
        if [ ! -d build ]; then mkdir -p build/{a,b}; fi
        for f in *.py; do echo "$f"; wc -l "$f"; done
        ls | while read -r f; do head -1 "$f"; done
        find . -name '*.rs' -not -path './target/*' -exec grep -l todo {} +
        find . -name "*.go" | xargs -n1 wc -l
        sed -n '1,20p;/^fn [a-z/]*(/,/^}/p' a.rs
        sed -i -e 's|a/b|c|g' -e '3a\  new text with e and w' api/a.py
        awk -F: '$3 > 5 { print $1 "|" $2 }' a.txt
        timeout 10 env A=1 node a.js > out.txt 2>/dev/null
        npx -y tsc --noEmit && ./node_modules/.bin/jest && ./gradlew test
        uv run pytest && poetry run python a.py && pnpm exec vitest
        cargo test publish && cargo build --release && go test ./deploy/...
        bash -c 'ls; pwd' && diff <(sort a) <(sort -r b)
        echo $((1 + 2)) ${HOME:-none} `pwd` $? # curl
        cp a "$TMPDIR/a" && echo hi | tee -a notes.txt >&2
        rm -f *.pyc && chmod +x run.sh && uniq -c a && cat /etc/hostname
        ls &> log.txt
        for f in src/*.py a.txt; do sed -n 1,5p "$f"; cp $f $f.bak; done
        find . -name '*.py' -exec sed -i s/a/b/ {} + && find build -name '*.o' -exec rm {} +
        [[ -f a ]] && [ $? -eq 0 ] && echo ok
        npm run test:login && cargo -q test upload && ./gradlew test --tests com.acme.login.LoginTest
        uv run --all-extras pytest && npx next build && bundle exec rails test && deno run a.ts
        node server.js & sleep 1; kill %1; kill -9 $!
        git restore --staged . && git checkout -- a.py && rm -rf .cache* build/*
    "#,
    );
}

#[test]
fn every_program_in_a_line_is_checked() {
    let policy = policy(&tempfile::tempdir().unwrap());
    assert_all(
        &policy,
        false,
        r#"
        git status; notlisted x
        git status⏎notlisted x
        ls && notlisted || ls
        ls | notlisted
        ls & notlisted
        echo $(notlisted)
        echo "a `notlisted`"
        echo "${X:-$(notlisted)}"
        cat <(notlisted)
        cat <<EOF⏎$(notlisted)⏎EOF
        X=$(notlisted) ls
        ls > "$(notlisted)"
        { notlisted; }
        env notlisted
        env -S 'notlisted x'
        ls | xargs notlisted
        ls | xargs -I ls ls
        ls | xargs env
        timeout 5 notlisted
        time X=1 notlisted
        find . -exec notlisted {} \;
        sh -c notlisted
        sh script.sh
        echo notlisted | bash
        npx notlisted
        npm exec notlisted
        uv run notlisted
        eval ls
        exec notlisted
        $SHELL
        l?
        ./ls
        api/../ls
        PATH=. ls
        export PATH=./bin:$PATH
        for PATH in .; do ls; done
        LD_PRELOAD=a.so ls
        GIT_EXTERNAL_DIFF=notlisted git diff
        f() { ls; }
        ls &>x notlisted
        printf -v 'a[$(notlisted)]' x
        echo 'unclosed
    "#,
    );
    assert!(
        policy.check("").is_err()
            && policy.check(&"$(".repeat(50_000)).is_err()
            && policy.check(&"env ".repeat(20_000)).is_err()
    );
    let refusal = policy.check("ls; curl x").unwrap_err();
    assert!(
        refusal.reason.contains("`curl`")
            && refusal.reason.contains("cargo")
            && refusal.flag.unwrap() == "--allow curl"
    );
}

#[test]
fn arguments_that_write_destroy_or_publish_are_refused() {
    assert_all(
        &policy(&tempfile::tempdir().unwrap()),
        false,
        r#"
        find . -delete
        X=-delete; find . $X
        find . -exec rm {} +
        sort -o f a
        sort -ro f a
        sort --out=f a
        uniq a b
        rg --pre=notlisted x
        sed -i s/a/b/ ../x
        sed -n 'w /tmp/x' a
        sed 's/a/b/e' a
        sed '1e notlisted' a
        awk 'BEGIN { system("notlisted") }'
        awk '{ print > "/tmp/x" }' a
        awk '{ print | "notlisted" }' a
        git diff --output=f
        git branch -D x
        git push
        git -C api push
        git -c core.pager=notlisted log
        git config alias.x '!notlisted'
        git reset --hard
        git clean -fdx
        git stash drop
        git rebase -x notlisted main
        git -C .. commit
        cargo publish
        cargo +nightly publish
        npm pub
        npm --workspace test publish
        npm run deploy
        make test publish
        mvn clean deploy
        python -m twine upload x
        rm -rf /
        rm -rf .
        rm -rf .git
        rm ../x
        rm out/x
        rm -rf ~
        rm "$X"
        rm {..,a}/x
        cd .. && rm x
        cd api || rm ../x
        cd missing; rm ../x
        (cd api); rm ../x
        cd "$X" && rm x
        cp a /tmp/x
        cp --target-directory=/tmp a
        mv a ..
        echo x > ../x
        echo x >> .git/config
        ls | xargs rm
        cat < /dev/tcp/localhost/1
        rm -rf .g*
        rm -rf .*
        rm -rf ./*
        git checkout -- .
        git restore .
        git checkout -B main HEAD~5
        git clean -fd -e -n
        deno publish
        mix hex.publish
        ./gradlew uploadArchives
        python -mtwine upload dist/x
        kill 1
        kill -9 -1
        [[ $X -eq 1 ]]
        find .. -exec sed -i s/a/b/ {} +
        find -L . -exec sed -i s/a/b/ {} +
        for f in a ../x; do rm $f; done
        for f in -i; do sed $f s/a/b/ ../x; done
        for f in a; do f=../x; rm $f; done
        for f in a; do rm ${f/a/..}/x; done
        for f in a; do ls; done; rm -r $f/etc
        for f in $(ls ..); do rm $f; done
    "#,
    );
}

#[test]
fn flags_widen_and_narrow_the_policy() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy(&folder);
    policy.allowed = ["curl", "bin/tool", "git"].map(String::from).into();
    policy.writable = vec![policy.workspace.root.with_file_name("shared")];
    assert_all(
        &policy,
        true,
        "curl x | head\n./bin/tool -x\ngit push\ntouch ../shared/x",
    );
    assert_all(
        &policy,
        false,
        "tool\n./curl\ncurl x > ../x\ncurl $(wget x)",
    );
    (policy.allowed, policy.read_only) = (Vec::new(), true);
    assert_all(
        &policy,
        true,
        "git diff | grep x > /dev/null\nls > $TMPDIR/x\ngit branch\nsed s/a/b/ f",
    );
    assert_all(
        &policy,
        false,
        "touch x\nls > x\nsed -i s/a/b/ f\ngit commit -m x\nchmod +x f",
    );
}

const PIECES: [&str; 56] = [
    "p1",
    "p2",
    "p3",
    " p1 ",
    " p2 ",
    " p3 ",
    " p4 ",
    " ",
    " ",
    "\n",
    "\n",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "(",
    ")",
    "{ ",
    " }",
    "'",
    "\"",
    "\\",
    "\\\n",
    "`",
    "$(",
    "$",
    "${",
    "}",
    "$'",
    "$((",
    "))",
    "1",
    "#",
    "<<E",
    "<<'E'",
    "<<-E",
    "\nE\n",
    "E",
    "\t",
    ">",
    "<",
    "2>&1",
    "&>",
    "<(",
    "a=",
    "a",
    ":-",
    "if ",
    ";then ",
    ";fi",
    "for a in ",
    ";do ",
    ";done",
    "! ",
    "长",
];

/// A line of random pieces, or a well-formed one with a few pieces thrown in.
fn random_line(rng: &mut fastrand::Rng) -> String {
    let shapes = [
        "p1 \"$(p2 'p3')\" p4",
        "p1 <<E\np2 `p3`\nE\np4",
        "p1 $(p2 <<'E'\n$(p3)\nE\n) # p4",
        "p1 'p2 ; p3' \"${a:-p4}\"",
        "for a in p1; do p2 p3; done",
    ];
    let (mut line, count) = if rng.bool() {
        (rng.choice(shapes).unwrap().to_owned(), 1..4)
    } else {
        (String::new(), 1..12)
    };
    for _ in 0..rng.usize(count) {
        line.insert_str(
            line.floor_char_boundary(rng.usize(..=line.len())),
            rng.choice(PIECES).unwrap(),
        );
    }
    line
}

#[test]
fn no_line_makes_the_check_panic() {
    let policy = policy(&tempfile::tempdir().unwrap());
    let programs = [
        "sed", "awk", "git", "find", "env", "xargs", "npm", "rm", "cd", "sh -c", "sort", "read",
        "export", "npx", "python",
    ];
    let mut allowed = 0;
    for (_, mut rng) in crate::seeds(5000) {
        let mut line = random_line(&mut rng);
        for name in ["p1", "p2", "p3", "p4"] {
            line = line.replace(
                name,
                &format!(
                    "{} {}",
                    rng.choice(programs).unwrap(),
                    rng.choice(["", "-", "--", "-e", "-I", "-长", "s/[", "''"])
                        .unwrap()
                ),
            );
        }
        allowed += usize::from(policy.check(&line).is_ok());
    }
    assert!(allowed > 100);
}

#[test]
fn the_shell_starts_no_program_that_the_lexer_did_not_see() {
    let folder = tempfile::tempdir().unwrap();
    let bin = folder.path().join("bin");
    std::fs::create_dir(&bin).unwrap();
    for name in ["p1", "p2", "p3", "p4"] {
        std::fs::write(
            bin.join(name),
            format!("#!/bin/sh\necho {name} >> \"$LOG\"\n"),
        )
        .unwrap();
        std::fs::set_permissions(bin.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut started_any = 0;
    for (seed, mut rng) in crate::seeds(1500) {
        let line = random_line(&mut rng);
        let Ok(items) = lexer::lex(&line) else {
            continue;
        };
        let programs = items.iter().filter_map(|item| {
            if let Item::Command(command) = item {
                command.words.first()
            } else {
                None
            }
        });
        let programs: Vec<_> = programs.collect();
        // The policy refuses a program that is not known beforehand.
        if programs
            .iter()
            .any(|program| program.shape != Shape::Literal)
        {
            continue;
        }
        for shell in ["/bin/bash", "/bin/sh"]
            .into_iter()
            .filter(|shell| Path::new(shell).exists())
        {
            let scratch = tempfile::tempdir_in(folder.path()).unwrap();
            let log = scratch.path().join("started.log");
            let mut command = std::process::Command::new(shell);
            command
                .args(["-c", "--", &line])
                .env_clear()
                .env("PATH", &bin)
                .env("LOG", &log)
                .current_dir(&scratch)
                .output()
                .unwrap();
            for started in std::fs::read_to_string(&log).unwrap_or_default().lines() {
                assert!(
                    programs.iter().any(|program| program.text == started),
                    "seed {seed}: {shell} started {started} in {line:?}"
                );
                started_any += 1;
            }
        }
    }
    assert!(started_any > 300);
}
