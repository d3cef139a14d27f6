"""The package works when it is installed, outside the checkout."""

import os
import subprocess
import sys

from tests.support.environment import REPOSITORY_ROOT


def test_wheel_includes_sql_templates_and_type_stub(tmp_path):
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, REPOSITORY_ROOT], check=True
    )
    script = (
        "import sqlsd, sys; result = sqlsd.discover(sys.argv[1], 'churned'); result.report(); "
        "print(sqlsd.__file__, result[0].description)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, REPOSITORY_ROOT / "examples" / "customers.csv"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert process.stdout.strip() == f"{site / 'sqlsd' / '__init__.py'} plan = 'basic' AND support_calls >= 3"
    assert (tmp_path / "report.html").exists()
    assert (site / "sqlsd" / "py.typed").exists()
