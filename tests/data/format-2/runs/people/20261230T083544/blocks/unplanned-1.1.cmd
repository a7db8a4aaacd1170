echo looked
