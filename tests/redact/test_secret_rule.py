import pytest

from runsheets.redact.detect import is_secret


@pytest.mark.parametrize(
    "name",
    [
        "PGPASSWORD",
        "db_passwd",
        "MYSQL_PWD",
        "DB_PASS",
        "GitHubToken",
        "CLIENT_SECRET",
        "API_KEY",
        "AWS_SECRET_ACCESS_KEY",
        "SSH_PRIVATE_KEY",
    ],
)
def test_a_name_makes_a_secret(name):
    assert is_secret(name, "x")


@pytest.mark.parametrize("name", ["PWD", "OLDPWD", "BYPASS", "TOKEN_FILE", "SECRET_NAME", "KEY"])
def test_other_names_do_not(name):
    assert not is_secret(name, "/srv/app")


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("postgres://app:pw@db/main", True),
        ("redis://:pw@cache:6379", True),
        ("jdbc:postgresql://db/main?user=app&password=pw", True),
        ("postgres://app@db:5432/main", False),
        ("postgres://app:@db/main", False),
        ("https://example.com:8443/@scope/name", False),
        ("git@example.com:team/repo.git", False),
    ],
)
def test_a_url_is_secret_if_it_has_a_password(url, secret):
    assert is_secret("URL", url) is secret
