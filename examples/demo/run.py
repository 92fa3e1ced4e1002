"""Runs the demo pipelines from scratch, and shows what they wrote."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

from rich import print
from rich.table import Table

here = Path(__file__).parent
output = Path("dist/demo").absolute()
shutil.rmtree(output, ignore_errors=True)

headrace = Path(sys.executable).with_name("headrace")
environment = {**os.environ, "DEMO_DB": str(output / "demo.db")}
command = [headrace, "run", "pipeline.yml", "--state", output / "state"]
if status := subprocess.run(command, cwd=here, env=environment).returncode:
    sys.exit(status)

db = sqlite3.connect(output / "demo.db")
for name in ("planets", "orders"):
    (count,) = db.execute(f"SELECT count(*) FROM {name}").fetchone()
    rows = db.execute(f"SELECT * FROM {name} LIMIT 5")
    table = Table(*(column[0] for column in rows.description), title=f"{name}: {count:,} rows")
    for row in rows:
        table.add_row(*map(str, row))
    print(table)
print("Database: dist/demo/demo.db\nPipelines: examples/demo/pipeline.yml")
