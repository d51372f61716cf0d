"""A tiny project whose `total` forgets the quantity."""

BROKEN = "def total(price, quantity):\n    return price\n\n\ndef label(name):\n    return name.title()\n"
MENDED = BROKEN.replace("return price", "return price * quantity")
SETTINGS = '[project]\nname = "shop"\nversion = "1"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
OLD_TEST = "from shop.cart import total\n\n\ndef test_one():\n    assert total(3, 1) == 3\n"
NEW_TEST = (
    OLD_TEST + "\n\ndef test_many():\n    with open('tests/expected.txt') as file:\n"
    "        assert total(3, 4) == int(file.read())\n"
)
FILES = {
    "pyproject.toml": SETTINGS,
    "shop/__init__.py": "",
    "shop/cart.py": BROKEN,
    "tests/expected.txt": "12\n",
    "tests/test_cart.py": OLD_TEST,
    "tests/test_label.py": "from shop.cart import label\n\n\ndef test_label():\n    assert label('tea') == 'Tea'\n",
}
FIX = {"shop/cart.py": MENDED, "tests/test_cart.py": NEW_TEST}

# Lines of Python for scripted agents. See Repo.agent for the helpers that they use.
MEND = f"write('shop/cart.py', {MENDED!r})\n"
FIDDLE = "append('shop/cart.py', '# no fix\\n')\n"
SWITCH_ON = "for path in Path('shop').glob('flag*.py'): write(path, 'ON = True\\n')\n"


def spend(dollars):
    return f"print('{{\"total_cost_usd\": {dollars}}}')\n"
