//! Switches on the tests that need more than the checkout: `MOCONA_SHARED` names the folder of
//! public workloads, and `MOCONA_BROWSER` a Chromium.

fn main() {
    for (variable, cfg) in [("MOCONA_SHARED", "shared"), ("MOCONA_BROWSER", "browser")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if std::env::var_os(variable).is_some() {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
