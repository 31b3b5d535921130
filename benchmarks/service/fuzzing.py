"""Schemathesis against the OpenAPI document: `python -m benchmarks.service.fuzzing`."""

import subprocess
import sys
from pathlib import Path

from benchmarks.service.stage import logged_errors, parser, stage
from intact_service.demo.cohort import simulate_cohort

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--examples", type=int, default=50, help="for each operation")
    args = arguments.parse_args()
    with stage(args.database) as start:
        api = start("serve")
        job = api.train(name="demo")
        patient = simulate_cohort(300)[0]["patient_id"]
        real = {"ref": job["model"], "name": "demo", "job_id": job["id"], "patient_id": patient}
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            str(api.http.base_url.join("/openapi.json")),
            f"--header=Authorization: {api.http.headers['Authorization']}",
            f"--checks={CHECKS}",
            f"--max-examples={args.examples}",
            "--seed=0",
            "--max-redirects=0",
        ]
        status = 0
        for paths in real, {}:  # with things that exist, then with whatever it makes up
            settings = "".join(f'"path.{name}" = "{value}"\n' for name, value in paths.items())
            (api.folder / "schemathesis.toml").write_text(f"[parameters]\n{settings}")
            status |= subprocess.run(command, cwd=api.folder).returncode
        for line in logged_errors(api):
            print(line)
    raise SystemExit(status)


if __name__ == "__main__":
    main()
