echo "made-$$-up"
