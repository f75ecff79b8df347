//! `--fix`, and the patches in JSON.

use crate::support::{Scratch, operator, text};

const CHECK: &str = "  TORCH_CHECK(parts != 0, \"part_size: parts must not be zero\");\n";

#[test]
fn it_keeps_line_endings_and_encoding() {
    let savers: [fn(String) -> Vec<u8>; 5] = [
        String::into_bytes,
        |text| text.replace('\n', "\r\n").into_bytes(),
        |text| format!("\u{feff}{}", text.trim_end()).into_bytes(),
        |text| [b"// caf\xE9\n", text.as_bytes()].concat(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savers {
        let scratch = Scratch::folder();
        scratch.write("op.cpp", save(operator(""))).review("audit --fix").assert(0, "\"fixes_applied\": 1");
        assert_eq!(scratch.read("op.cpp"), save(operator(CHECK)));
        assert_eq!(scratch.root().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_weak_check_stays_as_it_is_and_the_new_one_follows_it() {
    let weak = "  TORCH_CHECK(parts < 9, \"too many parts\");\n";
    let scratch = Scratch::folder();
    scratch.write("op.cpp", operator(weak)).review("audit --fix").assert(0, "insufficient");
    assert_eq!(String::from_utf8(scratch.read("op.cpp")).unwrap(), operator(&format!("{weak}{CHECK}")));
}

#[cfg(unix)]
#[test]
fn the_file_stays_the_same_file_and_no_link_is_followed_out_of_the_repository() {
    use std::os::unix::fs::{MetadataExt, symlink};
    let (repo, outside) = (Scratch::repo(), Scratch::folder());
    let identity = || repo.root().join("op.cpp").metadata().map(|it| (it.ino(), it.uid(), it.mode())).unwrap();
    repo.write("op.cpp", operator(""));
    outside.write("far.cpp", operator("")).write("lib/far.cpp", operator(""));
    std::fs::hard_link(repo.root().join("op.cpp"), outside.root().join("twin.cpp")).unwrap();
    symlink(outside.root().join("far.cpp"), repo.root().join("near.cpp")).unwrap();
    symlink(outside.root().join("lib"), repo.root().join("lib")).unwrap();
    let before = identity();
    for command in ["audit --fix", "audit near.cpp --fix", "audit lib/far.cpp --fix"] {
        repo.review(command);
    }
    assert_eq!((identity(), outside.read("twin.cpp")), (before, operator(CHECK).into_bytes()));
    assert_eq!([outside.read("far.cpp"), outside.read("lib/far.cpp")], [operator("").as_bytes(); 2]);
}

#[test]
fn git_apply_takes_the_diff() {
    for ending in ["\n", "\r\n"] {
        let repo = Scratch::repo();
        let audit = repo.write("lib/op.cpp", operator("").replace('\n', ending)).review("audit");
        repo.write("fix.patch", text(&audit.findings()[0]["fix"]["diff"])).git("apply fix.patch");
        assert_eq!(repo.read("lib/op.cpp"), operator(CHECK).replace('\n', ending).as_bytes());
    }
}

#[test]
fn it_refuses_a_file_that_has_changed() {
    let repo = Scratch::repo();
    repo.write("op.cpp", operator("")).commit("add");
    let edited = format!("// edited\n{}", operator(""));
    repo.write("op.cpp", &edited).review("scan HEAD --fix").assert(1, "has changed since");
    repo.review("scan HEAD --fix --fail-on never").assert(2, "has changed since");
    assert_eq!(repo.read("op.cpp"), edited.as_bytes());
}

#[test]
fn a_patch_under_a_test_that_is_not_understood_is_still_proven() {
    let source = operator("  if (kBlocked) use(self.numel() % parts);\n").replace("self.numel() / parts", "0");
    let scratch = Scratch::folder();
    scratch.write("op.cpp", source).review("audit --fix").assert(0, "\"fixes_applied\": 1");
    assert!(String::from_utf8(scratch.read("op.cpp")).unwrap().contains("!kBlocked || parts != 0"));
}
