use std::os::unix::fs::symlink;

use super::*;
use crate::base::workspace::Workspace;
use crate::shell::lexer::tests::random_line;

/// With no sandbox, and with `../tmp` in the place of `/tmp`.
fn policy(folder: &tempfile::TempDir) -> Policy {
    let root = folder.path().canonicalize().unwrap().join("project");
    for made in ["api", ".git", "node_modules/.bin"] {
        std::fs::create_dir_all(root.join(made)).unwrap();
    }
    std::fs::write(root.join("node_modules/.bin/installed"), "").unwrap();
    symlink(folder.path(), root.join("out")).unwrap();
    Policy {
        allowed: Vec::new(),
        bounds: Bounds {
            scratch: root.with_file_name("scratch"),
            shared_temp: vec![root.with_file_name("tmp")],
            workspace: Workspace { root },
            writable: Vec::new(),
            read_only: false,
            is_sandboxed: false,
        },
    }
}

fn check(policy: &Policy, line: &str) -> Result<(), Refusal> {
    policy.check(line, &policy.bounds.workspace.root, &Jobs::default())
}

/// One line to a row, with `⏎` for a line end.
fn assert_all(policy: &Policy, allowed: bool, table: &str) {
    let lines = table
        .lines()
        .map(|line| line.trim().replace('⏎', "\n"))
        .filter(|line| !line.is_empty());
    let wrong: Vec<_> = lines
        .map(|line| (check(policy, &line), line))
        .filter(|(verdict, _)| verdict.is_ok() != allowed)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn lines_as_models_write_them_are_allowed() {
    let folder = tempfile::tempdir().unwrap();
    assert_all(
        &policy(&folder),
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
        python - <<'EOF' 2>&1 | tail⏎print(1)⏎EOF
        cat > a <<'END-OF-FILE'⏎x⏎END-OF-FILE
        sed -n "$(grep -n x a | cut -d: -f1),+20p" a
        n=$(grep -c x a); sed -n "${n},$((n+20))p" a; git show "$sha:a"
        show() { local f=$1; sed -n "$2p" "$f"; }; show a 1
        function twice { echo $(( $1 * (1 + 1) )); }; twice 2
        for ((i = 0; i < 3; i++)); do (( i > 1 )) && echo ${i:0:1} "${x//a/$i}"; done
        case $1 in a | b) ls ;; (*) pwd ;; esac
        files=(a "b c"); files+=(d); wc "${files[@]}" |& cat
        [[ $n -eq 1 && ( a < b || $x =~ ^(a|b)$ ) ]] && time (make)
        run="python -m pytest"; $run -q; eval "$run"
        git stash -u; pytest; git stash pop
        bash script.sh && bash -euo pipefail -c 'ls' && . ./env.sh && bash <<'E'⏎ls⏎E
        ./scripts/test.sh && ./a.out && backend/.venv/bin/pytest && bin/test && $TMPDIR/built
        yarn jest login && npx installed && uv run -m mypackage && bun publish --help
        PATH=./bin:$PATH HOME=$TMPDIR GIT_EDITOR=true make
        d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; cd "$d"; git init; rm -rf .git *
        for name in a b; do echo > $TMPDIR/$name; echo > "${TMPDIR:-/tmp}/$name"; done
        mkdir -p new/a; cd new/a; touch ../../x; cd -; touch y
        for d in api; do cd $d; make; cd ..; done; touch x
        echo > ../tmp/out && cp /etc/hostname . && ln -s /etc/hostname h && rm out
        date -Iseconds; uptime; gzip a; tar czf a.tgz /etc/hostname; unzip a.zip -d b; sort -o f a; patch -p1 < d
        uvicorn a:app & flask run & alembic upgrade head; npx prisma generate
        git archive HEAD | tar -x -C $TMPDIR; git worktree list; git ls-files -o; git diff --output=f
        git restore . && git checkout -- . && git rm -rf . && git clean -fd && git reset --hard
        find . -name '*.pyc' -delete; find . -name '*.pyc' -exec rm {} +; rm -f .*.swp
        awk '/a|b/ && $1 > 2 { print ($1 > 3), "a|b>" > "/dev/stderr" }' a
        curl -sS -X POST -H 'a: b' -d '{"url": "http://example.com"}' localhost:8000/a -o /dev/null
        curl "http://127.0.0.1:$port/a" 'http://[::1]:80' && wget -qO- http://0.0.0.0:1/
        node a.js & pid=$!; kill $pid $(jobs -p)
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
    let folder = tempfile::tempdir().unwrap();
    let policy = policy(&folder);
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
        echo notlisted | bash
        npx notlisted
        npm exec notlisted
        uv run notlisted
        exec notlisted
        eval notlisted
        eval "$(cat a)"
        trap notlisted EXIT
        f() { notlisted; }
        case a in a) notlisted ;; esac
        [[ -n $(notlisted) ]]
        echo $((1 + $(notlisted)))
        a=(b $(notlisted))
        x=notlisted; $x
        bash <<E⏎notlisted⏎E
        bash <(echo notlisted)
        /usr/bin/notlisted
        ../notlisted
        out/notlisted
        git bisect run notlisted
        $SHELL
        l?
        GIT_EXTERNAL_DIFF=notlisted git diff
        ls &>x notlisted
        echo 'unclosed
    "#,
    );
    assert!(
        check(&policy, "").is_err()
            && check(&policy, &"$(".repeat(50_000)).is_err()
            && check(&policy, &"env ".repeat(20_000)).is_err()
    );
    let refusal = check(&policy, "ls; ssh x").unwrap_err();
    assert!(
        refusal.reason.contains("`ssh`")
            && refusal.reason.contains("cargo")
            && refusal.flag.unwrap() == "--allow ssh"
    );
}

#[test]
fn arguments_that_write_destroy_or_publish_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert_all(
        &policy(&folder),
        false,
        r#"
        find . -delete
        X=-delete; find . $X
        find . -exec rm {} +
        rg --pre=notlisted x
        sed -i s/a/b/ ../x
        sed -n 'w /tmp/x' a
        sed 's/a/b/e' a
        sed '1e notlisted' a
        awk 'BEGIN { system("notlisted") }'
        awk '{ print > "/tmp/x" }' a
        awk '{ print | "notlisted" }' a
        git branch -D x
        git diff --output=../f
        sort -ro ../f a
        uniq a ../b
        tar xf a -C ..
        echo > out
        git reset --hard HEAD~1
        git clean -ffd
        git archive --remote=host HEAD
        x=push; git $x
        /usr/bin/git push
        ./scripts/deploy.sh
        bash release.sh
        .venv/bin/twine upload x
        yarn workspace api npm publish
        yarn deploy --help
        hatch run twine upload x
        date -s now
        find . -type f -delete
        find . -name .git -exec rm -rf {} +
        rm -rf ../tmp/*
        curl example.com
        curl localhost example.com
        curl --url=http://example.com
        curl http://localhost@example.com/
        curl http://localhost:80@example.com/
        curl http://localhost.example.com/
        curl http://127.0.0.1$rest
        curl "$url"
        curl -x localhost:1 localhost
        curl --connect-to=::example.com: localhost
        curl localhost -o ../x
        wget -i urls
        pkill node
        git push
        git -C api push
        git -c core.pager=notlisted log
        git config alias.x '!notlisted'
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
        git checkout -B main HEAD~5
        deno publish
        mix hex.publish
        ./gradlew uploadArchives
        python -mtwine upload dist/x
        kill 1
        kill -9 -1
        find .. -exec sed -i s/a/b/ {} +
        find -L . -exec sed -i s/a/b/ {} +
        for f in a ../x; do rm $f; done
        for f in -i; do sed $f s/a/b/ ../x; done
        for f in a; do f=../x; rm $f; done
        for f in a; do rm ${f/a/..}/x; done
        for f in $(ls ..); do rm $f; done
    "#,
    );
}

#[test]
fn a_path_that_cannot_be_worked_out_is_left_to_the_sandbox() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy(&folder);
    let unknown = r#"
        grep -rl a . | xargs sed -i s/a/b/
        ls | while read -r name; do echo > $TMPDIR/$name; done
        cd "$(dirname a)" && rm x
    "#;
    assert_all(&policy, false, unknown);
    policy.bounds.is_sandboxed = true;
    assert_all(&policy, true, unknown);
    let harmful = r#"
        rm -rf "$x/.git"
        rm .git/$x
        cd "$x" && rm -rf *
        echo > ../$x
    "#;
    assert_all(&policy, false, harmful);
}

#[test]
fn with_no_sandbox_git_may_not_discard_changes_above_the_project() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy(&folder);
    policy.bounds.workspace.root.push("api");
    assert_all(&policy, true, "git restore .");
    assert_all(
        &policy,
        false,
        "git reset --hard\ngit restore :/\ngit checkout -f",
    );
}

#[test]
fn a_star_lifts_the_whitelist() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy(&folder);
    policy.allowed = vec!["*".into()];
    assert_all(&policy, true, "notlisted > ../x\n$SHELL\necho $[1]");
}

#[test]
fn flags_widen_and_narrow_the_policy() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = policy(&folder);
    policy.allowed = ["curl", "bin/tool", "git"].map(String::from).into();
    policy.bounds.writable = vec![policy.bounds.workspace.root.with_file_name("shared")];
    assert_all(
        &policy,
        true,
        "curl x | head\n./bin/tool -x\ngit push\ntouch ../shared/x",
    );
    assert_all(
        &policy,
        false,
        "tool\n../curl x\ncurl x > ../x\ncurl $(wget x)",
    );
    policy.allowed.clear();
    policy.bounds.read_only = true;
    policy.bounds.is_sandboxed = true;
    assert_all(
        &policy,
        true,
        "git diff | grep x > /dev/null\nls > $TMPDIR/x\ngit branch\ngit worktree list\ngzip -c f\ntar tf a\nsed s/a/b/ f",
    );
    assert_all(
        &policy,
        false,
        "touch x\nls > x\nsed -i s/a/b/ f\ngit commit -m x\nchmod +x f\nls | xargs chmod +x\ngzip f\ntar xf a\nsort -o f f\nfind . -name a -delete",
    );
}

#[test]
fn no_line_makes_the_check_panic() {
    let folder = tempfile::tempdir().unwrap();
    let policy = policy(&folder);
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
        allowed += usize::from(check(&policy, &line).is_ok());
    }
    assert!(allowed > 100);
}
