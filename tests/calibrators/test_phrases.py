from calibrators.phrases import telling_phrases


def test_phrases_are_common_in_a_group_and_rare_outside_it():
    cards = ["My Credit  card is lost", "my credit card broke", "Is my credit card here?"]
    parcels = ["my parcel didn't come", "Parcel: it didn't come, is my"]
    weather = ["今日の天気は", "明日も天気だ"]
    found = telling_phrases([cards, parcels, weather], 2)
    assert found[0][0] == "my credit card"
    assert found[1] == ["didn't come", "parcel"]
    assert found[2][0] == "天気"
