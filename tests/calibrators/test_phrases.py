from calibrators.phrases import telling_phrases


def test_phrases_are_common_in_a_group_and_rare_outside_it():
    cards = ["My Credit  card is lost", "my credit card broke", "Is my credit card here?"]
    parcels = ["Why is it my parcel didn't come", "Parcel: it didn't come, is my"]
    weather = ["今日の天気は", "明日も天気だ"]
    rest = ["Is it on?", "is this on", "It is."]
    found = telling_phrases([cards, parcels, weather, rest], 2)
    assert found[0] == ["my credit card"]
    assert found[1][0] == "didn't come"
    assert found[2][0] == "天気"
