"""Prints the options and policy rules of one installed service: `catalogue.py SERVICE`.

Each line is a record whose fields are separated by tabs:

    release  VERSION
    option   SECTION  KEY  TYPE  FLAGS  MIN  MAX  CHOICES  FORMER_NAMES
    rule     NAME  DEFAULT  FORMER_NAME

Flags and former names are separated by spaces, and choices by `|`. Empty fields at the end are left out.
"""

import importlib.metadata
import logging
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from keystoneauth1 import loading
from oslo_config import cfg, generator, types
from oslo_policy import generator as policy_generator

LIBRARIES = [
    "oslo.log",
    "oslo.policy",
    "oslo.middleware",
    "oslo.concurrency",
    "oslo.reports",
    "oslo.cache",
    "osprofiler",
]
TOKEN_MIDDLEWARE = "keystonemiddleware.auth_token"
RPC_SERVICE = [
    "oslo.messaging",
    "oslo.service.periodic_task",
    "oslo.service.service",
    "oslo.service.sslutils",
    "oslo.service.wsgi",
    "oslo.versionedobjects",
    "oslo.privsep",
    "keystonemiddleware.audit",
    TOKEN_MIDDLEWARE,
]


@dataclass
class Service:
    package: str
    namespaces: list[str]
    # The sections that authenticate to Keystone, whose options are registered only at run time.
    clients: list[str] = field(default_factory=list)


SERVICES = {
    "keystone": Service("keystone", ["keystone", "oslo.db", "oslo.messaging"]),
    "placement": Service("openstack-placement", ["placement.conf", TOKEN_MIDDLEWARE], ["keystone_authtoken"]),
    "glance": Service(
        "glance",
        ["glance.api", "glance.store", "glance.multi_store", "glance", "oslo.db", "oslo.limit", "oslo.messaging"]
        + ["castellan.config", "os_brick", "keystonemiddleware.audit", TOKEN_MIDDLEWARE],
        ["keystone_authtoken", "oslo_limit"],
    ),
    "cinder": Service(
        "cinder",
        ["cinder", "oslo.db", "castellan.config", "os_brick", *RPC_SERVICE],
        ["keystone_authtoken", "service_user", "nova", "glance"],
    ),
    "nova": Service(
        "nova",
        ["nova.conf", "oslo.limit", "castellan.config", "os_brick", "os_vif", *RPC_SERVICE],
        ["keystone_authtoken", "service_user", "placement", "neutron", "cinder", "ironic", "manila", "oslo_limit"],
    ),
    "neutron": Service(
        "neutron",
        ["neutron", "neutron.agent", "neutron.db", "neutron.extensions", "neutron.experimental", "neutron.ml2"]
        + ["neutron.ml2.ovn", "nova.auth", "ironic.auth", "placement.auth", "designate.auth", "oslo.db", *RPC_SERVICE],
        ["keystone_authtoken", "nova", "placement", "ironic", "designate"],
    ),
}

# The first class that an option's type is an instance of names it, as oslo-config-generator does.
TYPE_NAMES = [
    (types.Boolean, "boolean"),
    (types.Integer, "integer"),
    (types.Float, "floating point"),
    (types.List, "list"),
    (types.Dict, "dict"),
    (types.URI, "uri"),
]


def client_options() -> list[cfg.Opt]:
    options = loading.get_auth_common_conf_options() + loading.get_session_conf_options()
    for plugin in ["password", "v3password", "v3applicationcredential"]:
        options += loading.get_auth_plugin_conf_options(plugin)
    return list(options)


def listed_options(service: Service) -> Iterator[tuple[str, cfg.Opt]]:
    for _, groups in generator._list_opts(service.namespaces + LIBRARIES):
        for group, options in groups:
            section = getattr(group, "name", group) or "DEFAULT"
            for option in options:
                yield section, option
    if service.package == "glance":
        # Every store has these, and no listing names them.
        for option in importlib.import_module("glance_store.driver").Store.MULTI_BACKEND_OPTIONS:
            yield "glance.store.any", option
    for section in service.clients:
        for option in client_options():
            yield section, option


def type_name(option: cfg.Opt) -> str:
    if option.multi:
        return "multi"
    # Such a list is written in brackets, so commas alone would not do.
    if getattr(option.type, "bounds", False):
        return "bounded list"
    for kind, name in TYPE_NAMES:
        if isinstance(option.type, kind):
            return name
    return "string"


def text(value: Any) -> str:
    return "" if value is None else str(value)


def option_record(section: str, option: cfg.Opt) -> list[str]:
    flags = [name for name in ["secret", "mutable", "deprecated_for_removal"] if getattr(option, name)]
    choices = [text(choice) for choice in getattr(option.type, "choices", None) or []]
    former_names = {f"{old.group or section}.{old.name or option.dest}" for old in option.deprecated_opts}
    former_names = {name.replace("-", "_") for name in former_names} - {f"{section}.{option.dest}"}
    return [
        "option",
        section,
        option.dest,
        type_name(option),
        " ".join(flags),
        text(getattr(option.type, "min", None)),
        text(getattr(option.type, "max", None)),
        "|".join(choices),
        " ".join(sorted(former_names)),
    ]


def rule_records(name: str) -> Iterator[list[str]]:
    for rules in policy_generator.get_policies_dict([name]).values():
        for rule in rules:
            former = rule.deprecated_rule.name if rule.deprecated_rule else rule.name
            yield ["rule", rule.name, " ".join(rule.check_str.split()), "" if former == rule.name else former]


def main() -> None:
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    name = sys.argv.pop()
    service = SERVICES[name]
    options: dict[tuple[str, str], list[str]] = {}
    for section, option in listed_options(service):
        options.setdefault((section, option.dest), option_record(section, option))

    print("release", importlib.metadata.version(service.package), sep="\t")
    for record in sorted(options.values()) + sorted(rule_records(name)):
        print("\t".join(record).rstrip("\t"))


if __name__ == "__main__":
    main()
