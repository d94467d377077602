"""The address rule alone. Nothing here makes a connection."""

import pytest

from webgpt.env.live.addresses import PrivateAddress, resolve

PRIVATE = """
127.0.0.1 127.1 0x7f.1 0177.0.0.1 2130706433 0 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1
169.254.169.254 192.0.0.192 224.0.0.1 255.255.255.255 ::1 :: fe80::1 fd00::1 fec0::1 ff02::1
::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1::
"""


@pytest.mark.parametrize("host", PRIVATE.split())
def test_private_addresses_are_refused_however_they_are_spelt(dns, host):
    with pytest.raises(PrivateAddress):
        resolve(host, 80, [])


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_public_addresses_pass(dns, address):
    dns["site.test"] = [[address]]
    assert resolve("site.test", 80, []) == [address]


def test_one_private_answer_spoils_a_name(dns):
    dns["site.test"] = [["93.184.216.34", "10.0.0.1"]]
    with pytest.raises(PrivateAddress):
        resolve("site.test", 80, [])


def test_only_what_is_allowed_is_allowed(dns):
    dns["wiki.test"] = [["10.0.0.1"]]
    for allowed in ("Wiki.test", "wiki.test:80", "10.0.0.1", "10.0.0.0/8", "*"):
        assert resolve("wiki.test", 80, [allowed]) == ["10.0.0.1"]
    with pytest.raises(PrivateAddress):
        resolve("wiki.test", 80, ["test", "wiki.test:81", "10.0.0.2", "192.168.0.0/16"])
