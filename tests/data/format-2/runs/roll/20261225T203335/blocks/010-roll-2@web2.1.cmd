if [ -e "broken-$TARGET" ]; then echo "port in use"; exit 3; fi
if [ -e "slow-$TARGET" ]; then touch began; sleep 60; fi
echo restarted
