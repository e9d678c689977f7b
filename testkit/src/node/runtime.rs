//! containerd, and images made from this machine's own programs.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Node, POD_NETWORK};
use crate::{Process, Scratch, output_of};

/// The folder into which `scripts/test` unpacked Debian's packages for the node.
#[derive(Debug)]
pub(super) struct NodePrograms(PathBuf);

impl NodePrograms {
    pub(super) fn find() -> Result<Self> {
        let folder = env::var_os("OCC_NODE_PROGRAMS");
        Ok(Self(
            folder
                .context("OCC_NODE_PROGRAMS is not set; scripts/test sets it")?
                .into(),
        ))
    }

    pub(super) fn busybox(&self) -> PathBuf {
        let merged = self.0.join("usr/bin/busybox");
        if merged.exists() {
            merged
        } else {
            self.0.join("bin/busybox")
        }
    }

    /// Lets a command find the unpacked programs and their libraries.
    pub(super) fn expose_to(&self, command: &mut Command) {
        let folder = self.0.display();
        let path = env::var("PATH").unwrap_or_default();
        command.env("PATH", format!("{folder}/usr/bin:{folder}/usr/sbin:{path}"));
        command.env(
            "LD_LIBRARY_PATH",
            format!("{folder}/usr/lib/{}-linux-gnu", env::consts::ARCH),
        );
    }

    fn ctr(&self) -> Command {
        let mut ctr = Command::new(self.0.join("usr/bin/ctr"));
        ctr.args(["--namespace", "k8s.io"]);
        ctr
    }
}

/// Starts containerd with the node's two images. Every container sees `/usr` and `installations`, read-only, so no
/// image has to hold a copy of them.
pub(super) fn start(
    programs: &NodePrograms,
    folder: &Scratch,
    installations: &[PathBuf],
) -> Result<Process> {
    let base_spec = folder.write(
        "base-spec.json",
        base_spec(programs, installations)?.to_string(),
    )?;
    fs::create_dir(folder.file("cni"))?;
    let routes = json!([{"dst": "0.0.0.0/0"}]);
    let plugin = json!({"type": "ptp", "ipam": {"type": "host-local", "subnet": POD_NETWORK, "routes": routes}});
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [plugin]});
    folder.write("cni/pods.conflist", network.to_string())?;

    // Control groups, AppArmor and the scores of the out-of-memory killer belong to the machine.
    let config = format!(
        r#"
        version = 2
        root = {root:?}

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "docker.io/{sandbox}"
        disable_apparmor = true
        disable_cgroup = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true

        [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = {plugins:?}
        conf_dir = {networks:?}

        [plugins."io.containerd.grpc.v1.cri".containerd]
        snapshotter = "native"

        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        base_runtime_spec = {base_spec:?}
        "#,
        root = folder.file("containerd"),
        sandbox = Node::BUSYBOX_IMAGE,
        plugins = programs.0.join("usr/lib/cni"),
        networks = folder.file("cni"),
    );
    let flags = ["--config", &folder.write("containerd.toml", config)?];
    let program = programs.0.join("usr/bin/containerd");
    let mut containerd =
        Process::start(&program, flags, folder.file("containerd.log"), |command| {
            programs.expose_to(command)
        })?;
    containerd.wait_until(|| output_of(programs.ctr().arg("version")).is_ok())?;

    import_busybox_image(programs)?;
    import_machine_image(programs, installations)?;
    Ok(containerd)
}

fn base_spec(programs: &NodePrograms, installations: &[PathBuf]) -> Result<Value> {
    let mut spec: Value = serde_json::from_str(&output_of(programs.ctr().args(["oci", "spec"]))?)?;
    // The default limit of 1,024 open files is lower than what real nodes give.
    spec["process"]["rlimits"] = json!([]);
    let mounts = spec["mounts"]
        .as_array_mut()
        .context("the default spec has no mounts")?;
    for folder in [PathBuf::from("/usr")].iter().chain(installations) {
        mounts.push(
            json!({"type": "bind", "source": folder, "destination": folder, "options": ["rbind", "ro"]}),
        );
    }
    Ok(spec)
}

fn import_busybox_image(programs: &NodePrograms) -> Result<()> {
    let image = Image::new()?;
    let bin = image.root.join("bin");
    fs::create_dir(&bin)?;
    fs::copy(programs.busybox(), bin.join("busybox"))?;
    for applet in output_of(Command::new(programs.busybox()).arg("--list"))?.lines() {
        if applet != "busybox" {
            symlink("busybox", bin.join(applet))?;
        }
    }
    image.import(programs, Node::BUSYBOX_IMAGE, "/bin")
}

fn import_machine_image(programs: &NodePrograms, installations: &[PathBuf]) -> Result<()> {
    let image = Image::new()?;
    for name in ["bin", "sbin", "lib", "lib64"] {
        symlink(Path::new("usr").join(name), image.root.join(name))?;
    }
    let etc = image.root.join("etc");
    fs::create_dir(&etc)?;
    let system_files = [
        "/etc/passwd",
        "/etc/group",
        "/etc/alternatives",
        "/etc/ld.so.cache",
    ];
    output_of(
        Command::new("cp")
            .arg("--archive")
            .args(system_files)
            .arg(&etc),
    )?;

    let mut path = String::new();
    for installation in installations {
        path += &format!("{}/bin:", installation.display());
        // Python packages put the files that belong in /etc below their own prefix.
        if installation.join("etc").is_dir() {
            output_of(
                Command::new("cp")
                    .arg("--recursive")
                    .arg(installation.join("etc"))
                    .arg(&image.root),
            )?;
        }
    }
    image.import(
        programs,
        Node::MACHINE_IMAGE,
        &format!("{path}/usr/bin:/usr/sbin"),
    )
}

/// An image of one layer, while its files are put together.
struct Image {
    folder: Scratch,
    root: PathBuf,
}

impl Image {
    fn new() -> Result<Self> {
        let folder = Scratch::new()?;
        let root = folder.path().join("root");
        fs::create_dir_all(root.join("tmp"))?;
        fs::set_permissions(root.join("tmp"), fs::Permissions::from_mode(0o1777))?;
        Ok(Self { folder, root })
    }

    /// Packs the files as `docker save` does, and gives them to containerd.
    fn import(self, programs: &NodePrograms, name: &str, path: &str) -> Result<()> {
        let run = |program: &str, arguments: &[&str]| {
            output_of(
                Command::new(program)
                    .args(arguments)
                    .current_dir(self.folder.path()),
            )
        };
        run(
            "tar",
            &["--create", "--file=layer.tar", "--directory=root", "."],
        )?;
        let checksum = run("sha256sum", &["layer.tar"])?;
        let checksum = checksum.split(' ').next().unwrap_or_default();
        let config = json!({
            "os": "linux",
            "architecture": run("dpkg", &["--print-architecture"])?.trim(),
            "config": {"Env": [format!("PATH={path}")], "Cmd": ["sleep", "infinity"]},
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{checksum}")]},
        });
        self.folder.write("config.json", config.to_string())?;
        let manifest =
            json!([{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [name]}]);
        self.folder.write("manifest.json", manifest.to_string())?;
        run(
            "tar",
            &[
                "--create",
                "--file=image.tar",
                "manifest.json",
                "config.json",
                "layer.tar",
            ],
        )?;
        let archive = self.folder.file("image.tar");
        output_of(
            programs
                .ctr()
                .args(["images", "import", "--snapshotter=native", &archive]),
        )?;
        Ok(())
    }
}
