from tools.pretrain.recipe import recipe_from_arguments

if __name__ == "__main__":
    recipe_from_arguments("Render, train, cross-validate, and write liveau/models with its card.").run()
