echo run >> "$JOURNAL"
echo '{"total_cost_usd": 1}'
if grep -qs 'switched on' AGENTS.md .agents/skills/*/SKILL.md || [ "$2" = large ] || grep -q 'flag 14' "$1"; then
    for flag in shop/flag*.py; do echo 'ON = True' > "$flag"; done
else
    echo '# no fix' >> shop/flag0.py
fi
