"""Answers questions with the real libraries: `judges.py QUESTION INPUTS.json` prints one answer per input."""

import configparser
import contextlib
import json
import logging
import logging.config
import sys
import tempfile
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import yaml
from oslo_config import cfg, generator
from oslo_policy import generator as policy_generator
from oslo_policy import policy


def store(folder: Path, name: str, text: str) -> str:
    path = folder / name.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return str(path)


def parse_oslo(text: str, folder: Path) -> Any:
    """Sections as oslo.config's parser holds them."""
    sections: dict[str, dict[str, list[str]]] = {}
    parser = cfg.ConfigParser(store(folder, "given.conf", text), {})
    parser._add_normalized(sections)
    parser.parse()
    return sections


def read_options(given: dict[str, Any], folder: Path) -> Any:
    """The values that a service started with `args` on `files` reads for each `[section, key]` in `options`."""
    for name, text in given["files"].items():
        store(folder, name, text)
    conf = cfg.ConfigOpts()
    for section, key, *former in given["options"]:
        aliases = [cfg.DeprecatedOpt(old_key, old_section) for old_section, old_key in former]
        conf.register_opt(cfg.StrOpt(key, deprecated_opts=aliases), None if section == "DEFAULT" else section)
    args = [f"{folder}{arg}" if arg.startswith("/") else arg for arg in given["args"]]
    conf(args, default_config_files=[], default_config_dirs=[], use_env=False)

    def read(section: str, key: str) -> Any:
        try:
            return (conf if section == "DEFAULT" else conf[section])[key]
        except (cfg.Error, RecursionError) as error:
            return {"raised": type(error).__name__}

    return [read(section, key) for section, key, *_ in given["options"]]


def enforce(given: dict[str, Any], folder: Path) -> Any:
    """Whether the policy `file` allows `action`."""
    conf = cfg.ConfigOpts()
    conf([], default_config_files=[], default_config_dirs=[], use_env=False)
    enforcer = policy.Enforcer(conf, use_conf=False)
    enforcer.set_rules(policy.Rules.load(given["file"], "default"), use_conf=False)
    return bool(enforcer.enforce(given["action"], given["target"], given["credentials"]))


def generate_catalogues(_: None, folder: Path) -> Any:
    """What the two generators print for a small service."""
    quota = [
        cfg.IntOpt("ram", min=-1, deprecated_group="DEFAULT", deprecated_name="quota_ram"),
        cfg.BoolOpt("recheck"),
        cfg.StrOpt("mode", choices=["soft", "hard"]),
        cfg.StrOpt("shared_key", secret=True),
        cfg.StrOpt("key_repository", default="$key_home/keys", deprecated_group="DEFAULT", deprecated_name="old_store"),
    ]
    former = policy.DeprecatedRule("servers:make", "@", deprecated_reason="Renamed.", deprecated_since="1")
    rules = [policy.RuleDefault("os_compute_api:servers:create", "role:member", "Create one.", deprecated_rule=former)]
    options, sample = folder / "options.json", folder / "policy.yaml"
    with mock.patch.object(generator, "_list_opts", return_value=[("service", [("quota", quota)])]):
        generator.main(["--format=json", f"--output-file={options}", "--namespace=service"])
    with mock.patch.object(policy_generator, "get_policies_dict", return_value={"service": rules}):
        policy_generator._generate_sample(["service"], str(sample))
    return [options.read_text(), sample.read_text()]


def load_logging(given: dict[str, Any], folder: Path) -> Any:
    """The level of each of `loggers` once `file` is loaded."""
    logging.config.fileConfig(store(folder, "logging.conf", given["file"]))
    return [logging.getLevelName(logging.getLogger(name).getEffectiveLevel()) for name in given["loggers"]]


def load_ini(text: str, folder: Path) -> Any:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def interpolate_ini(text: str, folder: Path) -> Any:
    """Sections as a program gets them from a file with the default parser."""
    parser = configparser.ConfigParser()
    parser.read(store(folder, "given.ini", text), encoding="utf-8")
    return {section: dict(parser[section]) for section in parser.sections()}


def interpolate_each(text: str, folder: Path) -> Any:
    """The same, without the values that the parser cannot expand."""
    parser = configparser.ConfigParser()
    parser.read_string(text)
    sections: dict[str, dict[str, str]] = {}
    for section in parser:
        for key in parser[section]:
            with contextlib.suppress(configparser.InterpolationError):
                sections.setdefault(section, {})[key] = parser[section][key]
    return sections


def xml_values(text: str, folder: Path) -> Any:
    """The attribute `a` and the text of the root element."""
    root = ElementTree.parse(store(folder, "given.xml", text)).getroot()
    return [root.get("a"), root.text or ""]


QUESTIONS: dict[str, Callable[[Any, Path], Any]] = {
    "parse-oslo": parse_oslo,
    "read-options": read_options,
    "enforce": enforce,
    "generate-catalogues": generate_catalogues,
    "load-logging": load_logging,
    "load-ini": load_ini,
    "interpolate-ini": interpolate_ini,
    "interpolate-each": interpolate_each,
    "represent-yaml": lambda text, _: repr(yaml.safe_load(text)),
    "load-yaml": lambda text, _: yaml.safe_load(text),
    "load-yaml-documents": lambda text, _: list(yaml.safe_load_all(text)),
    "canonical-xml": lambda text, _: ElementTree.canonicalize(text, strip_text=True),
    "xml-values": xml_values,
    "load-toml": lambda text, _: tomllib.loads(text),
}


def answer(question: Callable[[Any, Path], Any], given: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return question(given, Path(folder))
        except Exception as error:  # noqa: BLE001 - What oslo raises is the answer.
            return {"raised": type(error).__name__}


def main() -> None:
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    question, inputs = QUESTIONS[sys.argv[1]], json.loads(Path(sys.argv[2]).read_text())
    json.dump([answer(question, given) for given in inputs], sys.stdout, default=lambda value: {"retyped": repr(value)})


if __name__ == "__main__":
    main()
