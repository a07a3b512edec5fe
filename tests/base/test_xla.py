"""The XLA options and passes that the kernels name still exist in the installed XLA."""

import importlib
import uuid
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtrees
from jaxtrees.base.kernels import CPU_OPTIONS, LOOP_MERGING, SKIP_PASSES, THREADING, Kernel


def compile_on_cpu(options):
    """Compile a tiny program. Its name is new each time, so that no cache can stand in for XLA."""

    def double(x):
        return 2 * x

    double.__name__ = f"double_{uuid.uuid4().hex}"
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(double).lower(np.ones(2, np.float32)).compile(options)


def passes_run(folder, skipped=()):
    """XLA's passes, from the files that it dumps after each: `….after_PASS.before_NEXT.txt`."""
    # The pattern ".*" is special: it leaves out the passes that changed nothing.
    dump = {"xla_dump_to": str(folder), "xla_dump_hlo_pass_re": ".+"}
    compile_on_cpu(CPU_OPTIONS | dump | {SKIP_PASSES: ",".join(skipped)})
    parts = {part for path in folder.iterdir() for part in path.name.split(".")}
    return {part.removeprefix("after_") for part in parts if part.startswith("after_")}


def passes_that_kernels_skip():
    root, names = Path(jaxtrees.__file__).parent, set()
    for path in root.rglob("*.py"):
        if "without=" in path.read_text("utf-8"):
            parts = path.relative_to(root.parent).with_suffix("").parts
            members = vars(importlib.import_module(".".join(parts))).values()
            names.update(*(k._without for k in members if isinstance(k, Kernel)))
    return names


@pytest.mark.parametrize("name", CPU_OPTIONS)
def test_xla_knows_each_option_and_would_refuse_it_by_another_name(name):
    double = compile_on_cpu({name: CPU_OPTIONS[name]})
    assert double(np.float32([1, 3])).tolist() == [2, 6]
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option"):
        compile_on_cpu({f"{name}_renamed": CPU_OPTIONS[name]})


def test_naming_a_pass_skips_it_and_a_made_up_name_skips_nothing(tmp_path):
    names = passes_that_kernels_skip()
    assert names >= {THREADING, LOOP_MERGING}
    asked = names | {"made-up-pass"}
    gone = passes_run(tmp_path / "usual") - passes_run(tmp_path / "fewer", asked)
    assert asked & gone == names
