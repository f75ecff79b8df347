//! The Python package of `scripts`, which the program carries within it.

use std::path::Path;

pub const PACKAGE: &str = "tensorguard_scripts";

macro_rules! scripts {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../scripts/", $name, ".py")))),+] };
}

pub const SCRIPTS: &[(&str, &str)] = scripts![
    "__init__",
    "calls/__init__",
    "calls/executor",
    "calls/operators",
    "calls/oracles",
    "calls/records",
    "calls/relatives",
    "calls/search",
    "calls/stacks",
    "calls/starts",
    "calls/values",
    "calls/variation",
    "compare",
    "compiled",
    "compiler",
    "endings",
    "exercise",
    "harness",
    "identity",
    "intake/__init__",
    "intake/catalogue",
    "intake/replay",
    "intake/shrink",
    "large/__init__",
    "large/__main__",
    "large/growth",
    "large/tester",
    "libraries/__init__",
    "libraries/functions",
    "libraries/handles",
    "libraries/jax",
    "libraries/op_infos",
    "libraries/pytorch",
    "libraries/selection",
    "libraries/tensorflow",
    "loader",
    "outputs",
    "probe/__init__",
    "probe/__main__",
    "probe/comparisons",
    "probe/conditions",
    "probe/confirm",
    "probe/controls",
    "probe/edges",
    "probe/examples",
    "probe/explanation",
    "probe/failures",
    "probe/family",
    "probe/recording",
    "probe/trials",
    "process",
    "record",
    "trial",
    "valid"
];

pub fn unpack(folder: &Path) -> std::io::Result<()> {
    SCRIPTS.iter().try_for_each(|(name, text)| {
        let path = folder.join(PACKAGE).join(format!("{name}.py"));
        path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
        std::fs::write(path, text)
    })
}
