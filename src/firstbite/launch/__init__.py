"""What a city-launch team works with: starter sheets, new restaurants, and the go/no-go check."""
