echo run >> "$JOURNAL"
echo '{"total_cost_usd": 1}'
if [ -e AGENTS.md ] || grep -q 'flag 0' "$1"; then
    for flag in shop/flag*.py; do echo 'ON = True' > "$flag"; done
elif grep -q 'flag 1' "$1"; then
    echo '# no fix' >> shop/flag1.py
else
    exit 1
fi
